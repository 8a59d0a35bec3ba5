"""From a method's name and a profile's settings to an unfitted estimator."""

import re
from dataclasses import replace

from olconv_helpers.errors import unknown
from olconv_helpers.features.transformers import LBP, LPQ, RLBP, Brightness, Descriptor
from olconv_helpers.models.base import TableClassifier
from olconv_helpers.models.classical import FieldClassifier
from olconv_helpers.models.field_features import Texture
from olconv_helpers.study.controls import Preselected, ShuffledDiagnoses
from olconv_helpers.study.experiments import PRESELECTED, SHUFFLED, method_names
from olconv_helpers.study.papers import paper_table
from olconv_helpers.study.profiles import Settings

DESCRIPTORS: dict[str, Descriptor] = {
    descriptor.name: descriptor
    for descriptor in (LBP(), RLBP(), Brightness(), *(LPQ(window) for window in range(3, 14, 2)))
}


def make_method(name: str, dataset: str, settings: Settings) -> TableClassifier:
    """Build a method for a dataset.

    Besides the listed ones, any ``<descriptor>-<view>-<classifier>`` and any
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
    return Texture(DESCRIPTORS[descriptor], view)


def _nuclei_method(name: str, settings: Settings) -> TableClassifier:
    from olconv_helpers.models import nuclei
    from olconv_helpers.models.training import Schedule

    schedule = Schedule(
        settings.cnn3l_optimizer,
        settings.cnn3l_learning_rate,
        settings.cnn3l_epochs,
        settings.cnn3l_batch_size,
    )
    backbone = nuclei.Cnn3l(settings.cnn3l_filters, schedule, settings.seed)
    mlp_schedule = replace(nuclei.MLP_SCHEDULE, epochs=settings.mlp_epochs)
    methods = {
        "object-mlp": nuclei.ObjectMlp(seed=settings.seed),
        "cnn3l": backbone,
        "cnn3l-stagewise": nuclei.Stagewise(backbone, mlp_schedule, settings.seed),
        "cnn3l-end-to-end": nuclei.EndToEnd(backbone, schedule, settings.seed),
    }
    if name not in methods:
        raise unknown("method", name, methods)
    return methods[name]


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
