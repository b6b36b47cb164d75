"""A GPU stalls whenever Python needs one of its values. Meta tensors have none, so asking for one fails."""

import pytest
import torch

from trainer.data.crops import Batch
from trainer.losses import LOSSES
from trainer.networks import build_network
from trainer.objective import Objective
from trainer.recipe import Recipe


@pytest.mark.parametrize("loss", LOSSES)
def test_a_training_step_reads_no_value_back(loss):
    student, teacher = (build_network("c32b3").to("meta") for _ in range(2))
    batch = Batch(*(torch.empty(crops, 64, 64, device="meta") for crops in (4, 3, 1)))
    objective = Objective(Recipe(loss=loss), teacher)
    objective.loss(objective(student(batch.frames), objective.taught(batch))).backward()
    assert all(weight.grad is not None for weight in student.parameters())
