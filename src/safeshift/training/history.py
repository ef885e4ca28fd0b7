"""Snapshots during a run: predictions, and the label-free scores that could choose among them."""

import json
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from safeshift.evaluation.validators import Observation, validate
from safeshift.methods.parts.losses import class_sums, mean_one
from safeshift.run_folder import RunFolder
from safeshift.training.batches import Indices, Pool
from safeshift.training.checkpoint import save_tensors
from safeshift.training.learn import Learner


@dataclass(frozen=True)
class History:
    run: RunFolder
    snapshots: int
    learner: Learner
    scored: Indices  # the target rows to predict

    def after_step(self, done: int) -> None:
        if self.learner.survey.begins_period(done, self.snapshots):
            self.snapshot(done)

    @torch.no_grad()
    def snapshot(self, done: int) -> None:
        learner = self.learner
        survey, method = learner.survey, learner.method

        def features_and_logits(x: Tensor) -> Tensor:
            f = method.features(x)
            return torch.cat([f, method.classify(f)], dim=1)

        def observe(pool: Pool) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
            outputs = survey.outputs(features_and_logits, pool).cpu().numpy()
            f, z = np.hsplit(outputs.reshape(-1, width + learner.design.classes), [width])
            return f, z + learner.shift

        f_s = survey.source(method.features)
        width = f_s.shape[1]
        f_t, z_t = observe(survey.target_pool)
        f_held_out, z_held_out = observe(Pool(survey.source_pool.feed, learner.validation))
        seen = Observation(
            f_s=f_s.cpu().numpy(),
            f_t=f_t,
            z_t=z_t,
            f_held_out=f_held_out,
            z_held_out=z_held_out,
            y_held_out=learner.source.labels[learner.validation],
        )
        if not all(np.isfinite(values).all() for values in vars(seen).values()):
            return  # the loop reports the step at which it diverged
        if not np.array_equal(self.scored, survey.target_pool.indices):
            _, z_t = observe(Pool(survey.target_pool.feed, self.scored))
        stored = {"rows": torch.from_numpy(self.scored), "logits": torch.from_numpy(z_t).float()}
        weights = method.eval().source_weights(f_s, survey.y_s)
        method.train()
        if weights is not None:
            sums, counts = class_sums(weights[:, None], survey.y_s, learner.design.classes)
            stored["class_weights"] = mean_one(sums / counts)[:, 0]
        save_tensors(self.run.snapshot(done), stored, validators=json.dumps(validate(seen)))
