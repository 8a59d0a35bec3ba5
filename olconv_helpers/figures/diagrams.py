"""Block diagrams of the two papers' methods, drawn from their descriptions."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from matplotlib.axes import Axes

_FILLS = {"data": "#EEEEEE", "deep": "#CFE6F5", "hand": "#FBE7BC", "fused": "#C6ECDF"}

Box = tuple[float, float, str, str]  # column, row, kind, text


def _draw(ax: Axes, boxes: Mapping[str, Box], paths: Sequence[str]) -> Axes:
    """Draw the boxes, and an arrow along each path of space-separated box names."""
    drawn = {
        name: ax.text(
            x,
            y,
            text,
            ha="center",
            va="center",
            fontsize=9,
            bbox={"boxstyle": "round,pad=0.4", "facecolor": _FILLS[kind], "edgecolor": "0.4"},
        )
        for name, (x, y, kind, text) in boxes.items()
    }
    for start, end in (step for path in paths for step in pairwise(path.split())):
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": "0.3", **ends}
        ax.annotate("", boxes[end][:2], boxes[start][:2], arrowprops=arrow, zorder=4)
    columns, rows = zip(*(box[:2] for box in boxes.values()), strict=True)
    ax.set(xlim=(min(columns) - 0.5, max(columns) + 0.5), ylim=(max(rows) + 0.5, min(rows) - 0.5))
    ax.set_axis_off()
    return ax


def draw_olconvnet(*, ax: Axes) -> Axes:
    """Draw OLConvNet's two branches and two outputs (Tripathi and Singh, Fig. 2)."""
    boxes = {
        "patch": (0, 0.5, "data", "27×27\npatch"),
        "trunk": (1, 0, "deep", "3 × (conv,\nReLU, pool)"),
        "deep": (2.1, 0, "deep", "deep\nfeatures"),
        "linear": (3.2, 0, "deep", "linear layer,\nsoftmax"),
        "one": (4.3, 0, "data", "OUTPUT-1"),
        "segment": (1, 1, "hand", "segment\nthe nucleus"),
        "objects": (2.1, 1, "hand", "nine object\nfeatures"),
        "mlp": (3.2, 1, "fused", "MLP,\nsoftmax"),
        "two": (4.3, 1, "data", "OUTPUT-2"),
    }
    return _draw(
        ax, boxes, ["patch trunk deep linear one", "patch segment objects mlp two", "deep mlp"]
    )


def draw_feature_fusion(deep_features: int, *, ax: Axes) -> Axes:
    """Draw the concatenation that feeds the MLP (Tripathi and Singh, Fig. 5)."""
    boxes = {
        "deep": (0, 0, "deep", f"{deep_features:,} deep features"),
        "objects": (0, 1, "hand", "9 object features"),
        "joined": (1.2, 0.5, "fused", f"{deep_features + 9:,} values,\nstandardised"),
        "hidden": (2.2, 0.5, "fused", "10 tanh\nunits"),
        "output": (3.1, 0.5, "data", "4 class\nprobabilities"),
    }
    return _draw(ax, boxes, ["deep joined hidden output", "objects joined"])


def draw_glia_study(*, ax: Axes) -> Axes:
    """Draw the three routes from a field to a diagnosis (Felipe et al., Fig. 1)."""
    boxes = {
        "field": (0, 1, "data", "field"),
        "view": (1, 0, "hand", "colour or\nedge view"),
        "texture": (2, 0, "hand", "LBP, RLBP\nor LPQ"),
        "classical": (3, 0, "hand", "SVM, k-NN,\nRF, NB or GB"),
        "augment": (1, 1, "deep", "shrink and\naugment"),
        "cnn": (2.5, 1, "deep", "LeNet5, AlexNet or MaxNet,\nfrom scratch"),
        "frozen": (1, 2, "deep", "frozen\nImageNet CNN"),
        "select": (2, 2, "deep", "χ² selection"),
        "svm": (3, 2, "deep", "SVM"),
        "fusion": (4.1, 1, "fused", "sum, product\nor max rule"),
    }
    routes = ["view texture classical", "augment cnn", "frozen select svm"]
    return _draw(ax, boxes, [f"field {route} fusion" for route in routes])


def draw_feature_learning(*, ax: Axes) -> Axes:
    """Draw where a CNN's features are taken from (Felipe et al., Fig. 5)."""
    boxes = {
        "field": (0, 0.5, "data", "field"),
        "layers": (1, 0.5, "deep", "convolution and\npooling layers"),
        "map": (2.15, 0.5, "deep", "last map,\nflattened"),
        "dense": (3.5, 0, "fused", "from scratch:\ndense layers"),
        "svm": (3.5, 1, "fused", "transfer:\nχ² selection, SVM"),
    }
    return _draw(ax, boxes, ["field layers map dense", "map svm"])


def draw_late_fusion(members: Mapping[str, bool], rule: str, *, ax: Axes) -> Axes:
    """Draw classifiers, marked as hand-made or not, and their rule (Felipe et al., Fig. 11)."""
    boxes: dict[str, Box] = {
        name: (0, row, "hand" if hand_made else "deep", name)
        for row, (name, hand_made) in enumerate(members.items())
    }
    boxes["rule"] = (0.85, (len(members) - 1) / 2, "fused", rule)
    _draw(ax, boxes, [f"{name} rule" for name in members]).set_xlim(-0.55, 1.05)
    return ax
