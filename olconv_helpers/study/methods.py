"""From a method's name and a profile's settings to an unfitted estimator."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from olconv_helpers.errors import unknown
from olconv_helpers.features.transformers import LBP, LPQ, RLBP, Brightness, Descriptor
from olconv_helpers.features.views import VIEWS
from olconv_helpers.models.base import TableClassifier
from olconv_helpers.models.classical import FieldClassifier
from olconv_helpers.models.field_features import Texture
from olconv_helpers.study.controls import Preselected, ShuffledDiagnoses
from olconv_helpers.study.experiments import PRESELECTED, SHUFFLED, method_names
from olconv_helpers.study.papers import paper_table
from olconv_helpers.study.profiles import Settings

if TYPE_CHECKING:
    from olconv_helpers.models.nuclei import Backbone

MODES = ("-stagewise", "-deep-only", "-end-to-end")  # what may follow a backbone's name
DESCRIPTORS: dict[str, Descriptor] = {
    descriptor.name: descriptor
    for descriptor in (LBP(), RLBP(), Brightness(), *(LPQ(window) for window in range(3, 14, 2)))
}


def make_method(name: str, dataset: str, settings: Settings) -> TableClassifier:
    """Build a method for a dataset.

    Besides the listed ones, ``alexnet`` or any timm model works on nuclei, alone or in one of the
    `MODES`. Any ``<descriptor>-<view>-<classifier>`` and any
    ``<timm model>-<features kept>-<classifier>`` works on fields.
    """
    # PyTorch takes seconds to import, so only the methods that use it do.
    if dataset == "crchisto":
        return _nuclei_method(name, settings)
    if match := re.fullmatch(r"(.+)-(\d+)-(\w+)", name):
        from olconv_helpers.models.transfer import FrozenFeatures

        frozen = FrozenFeatures(match[1], settings.pretrained, settings.transfer_size)
        return FieldClassifier(frozen, match[3], int(match[2]), settings.seed)
    if name.count("-") == 2:
        return FieldClassifier(_texture(name), name.split("-")[2], seed=settings.seed)
    if name in paper_table(9, dataset).index:
        return _field_cnn(name, dataset, settings)
    raise unknown("method", name, method_names(dataset))


def make_control(
    name: str, dataset: str, settings: Settings
) -> ShuffledDiagnoses | Preselected | None:
    """Build the control that a name ends in, if it does."""
    if name.endswith(SHUFFLED):
        return ShuffledDiagnoses(_texture(name), settings.shuffles)
    if name.endswith(PRESELECTED):
        method = make_method(name.removesuffix(PRESELECTED), dataset, settings)
        return Preselected(method) if isinstance(method, FieldClassifier) else None
    return None


def _texture(name: str) -> Texture:
    """Return the features of a method named ``<descriptor>-<view>-...``."""
    descriptor, view, *_ = name.split("-")
    if descriptor not in DESCRIPTORS:
        raise unknown("descriptor", descriptor, DESCRIPTORS)
    if view not in VIEWS:
        raise unknown("view", view, VIEWS)
    return Texture(DESCRIPTORS[descriptor], view)


def _nuclei_method(name: str, settings: Settings) -> TableClassifier:
    from olconv_helpers.models import nuclei

    if name == "object-mlp":
        return nuclei.ObjectMlp(seed=settings.seed)
    mode = next((mode for mode in MODES if name.endswith(mode)), "")
    backbone = _backbone(name.removesuffix(mode), settings)
    if not mode:
        return backbone
    if mode == "-end-to-end":
        return nuclei.EndToEnd(backbone, backbone.schedule, settings.seed)
    staged = nuclei.Stagewise if mode == "-stagewise" else nuclei.DeepOnly
    return staged(backbone, replace(nuclei.MLP_SCHEDULE, epochs=settings.mlp_epochs), settings.seed)


def _backbone(name: str, settings: Settings) -> "Backbone":
    from olconv_helpers.models import imagenet, nuclei
    from olconv_helpers.models.training import Schedule

    if name == "cnn3l":
        schedule = Schedule(
            settings.cnn3l_optimizer,
            settings.cnn3l_learning_rate,
            settings.cnn3l_epochs,
            settings.cnn3l_batch_size,
        )
        return nuclei.Cnn3l(settings.cnn3l_filters, schedule, settings.seed)
    if not imagenet.is_network(name):
        raise unknown("method", name, method_names("crchisto"))
    schedule = Schedule(
        settings.backbone_optimizer,
        settings.backbone_learning_rate,
        settings.backbone_epochs,
        settings.backbone_batch_size,
        settings.backbone_patience,
    )
    size = settings.backbone_sizes.get(name, settings.backbone_sizes.get("default"))
    weights = settings.backbone_weights.get(name, settings.pretrained)
    return nuclei.FineTuned(name, weights, size, schedule, settings.seed)


def _field_cnn(name: str, dataset: str, settings: Settings) -> TableClassifier:
    from olconv_helpers.models.field_networks import FieldCnn
    from olconv_helpers.models.training import Schedule

    schedule = Schedule(
        "adam",
        float(paper_table(9, dataset).loc[name, "learning_rate"]),
        settings.field_epochs,
        settings.field_batch_size,
        settings.field_patience,
        settings.field_epoch_steps,
    )
    return FieldCnn(name, schedule, settings.field_size, settings.field_copies, settings.seed)
