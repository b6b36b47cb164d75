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
    student, teacher = (build_network("c32-fast").to("meta") for _ in range(2))
    crops = [torch.empty(count, 64, 64, device="meta") for count in (4, 3, 1)]
    batch = Batch(*crops, goals=torch.empty(1, device="meta"))
    objective = Objective(Recipe(loss=loss), teacher)
    objective.loss(objective(student(batch.frames), objective.taught(batch, 0))).backward()
    assert all(weight.grad is not None for weight in student.parameters())
