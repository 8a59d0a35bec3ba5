"""How networks are trained by default. The profiles read this, so it imports no PyTorch."""

from dataclasses import dataclass
from typing import Literal

Optimizer = Literal["sgd", "adam", "adamw"]


@dataclass(frozen=True)
class Schedule:
    """How a network is trained.

    Attributes
    ----------
    optimizer
        ``"sgd"`` has momentum 0.9 and a constant rate. ``"adam"`` divides the rate by
        ``1 + 0.0005 × step``, as Keras's ``decay`` does. ``"adamw"`` follows one cycle that peaks
        at `learning_rate`, with weight decay 0.01.
    patience
        Stop after this many epochs without a lower validation loss.
    epoch_steps
        End each epoch after this many batches.
    """

    optimizer: Optimizer = "adamw"
    learning_rate: float = 1e-3
    epochs: int = 8
    batch_size: int = 128
    patience: int | None = None
    epoch_steps: int | None = None


CNN_SCHEDULE = Schedule("adamw", 1e-3, epochs=8, batch_size=64)
FINE_TUNING_SCHEDULE = Schedule("adamw", 5e-4, epochs=6, batch_size=128)
MLP_SCHEDULE = Schedule("adamw", 1e-2, epochs=6, batch_size=128)
OBJECT_SCHEDULE = Schedule("adamw", 3e-2, epochs=40, batch_size=128)
CONTEXT_STEPS, CONTEXT_BATCH_SIZE, CONTEXT_VIEWS = 2000, 28, 4
