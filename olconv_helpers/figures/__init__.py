"""Plot functions. Each draws on the ``ax`` that it is given, and returns it."""

from olconv_helpers.figures.diagrams import (
    draw_feature_fusion,
    draw_feature_learning,
    draw_glia_study,
    draw_late_fusion,
    draw_olconvnet,
)
from olconv_helpers.figures.features import plot_by_class, plot_histograms, plot_lbp_neighbourhood
from olconv_helpers.figures.images import (
    brightest_part,
    examples_by_class,
    gallery,
    mark_nuclei,
    outlined,
    show_image,
    show_map,
)
from olconv_helpers.figures.results import (
    plot_animals,
    plot_confusion,
    plot_differences,
    plot_estimates,
    plot_grid,
    plot_roc,
    plot_spread,
    plot_training,
)
from olconv_helpers.figures.style import panel, panels, use_style

__all__ = [
    "brightest_part",
    "draw_feature_fusion",
    "draw_feature_learning",
    "draw_glia_study",
    "draw_late_fusion",
    "draw_olconvnet",
    "examples_by_class",
    "gallery",
    "mark_nuclei",
    "outlined",
    "panel",
    "panels",
    "plot_animals",
    "plot_by_class",
    "plot_confusion",
    "plot_differences",
    "plot_estimates",
    "plot_grid",
    "plot_histograms",
    "plot_lbp_neighbourhood",
    "plot_roc",
    "plot_spread",
    "plot_training",
    "show_image",
    "show_map",
    "use_style",
]
