"""The product's own loss code against the worked values in reference_losses.json."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from safeshift.methods import cdan, cst, daln, dca, mcd, mdd
from safeshift.methods.parts import curriculum, losses, schedules
from safeshift.methods.parts.base import Batch
from safeshift.models.layers import reverse_gradient

from support.shift import METHODS

REFERENCE = json.loads(Path(__file__).with_name("reference_losses.json").read_text())
CASES = [case for case in REFERENCE["cases"] if case["method"] in (*METHODS, "shared")]


def two_logits(z):
    return F.pad(z[:, None], (1, 0))


def gradient(loss, wanted):
    return torch.autograd.grad(loss, wanted, retain_graph=True)[0]


def check_schedules(progress):
    return {
        "lr_factor": [schedules.lr_factor(r) for r in progress.tolist()],
        "reversal": [schedules.ramp(r) for r in progress.tolist()],
    }


def check_dann_domain(features_s, features_t, v, reversal):
    loss = losses.domain_loss(reverse_gradient(torch.cat([features_s, features_t]), reversal) @ v)
    return {
        "loss": loss,
        "grad_features_s": gradient(loss, features_s),
        "grad_v": gradient(loss, v),
    }


def check_cdan_domain(features_s, features_t, logits_s, logits_t, V):
    def loss(entropy_weights):
        method = SimpleNamespace(
            discriminator=lambda x: x @ V.flatten(), entropy_weights=entropy_weights
        )
        f, z = torch.cat([features_s, features_t]), torch.cat([logits_s, logits_t])
        return cdan.CDAN.domain_term(method, f, z)

    return {"loss": loss(False), "loss_entropy": loss(True)}


def check_mcd_terms(logits_1, logits_2):
    return {"discrepancy": mcd.discrepancy(logits_1, logits_2), "balance_1": mcd.balance(logits_1)}


def check_mdd_transfer(logits_s, adv_logits_s, logits_t, adv_logits_t, margin):
    z, adversary = torch.cat([logits_s, logits_t]), torch.cat([adv_logits_s, adv_logits_t])
    return {"loss": mdd.margin_disparity(z, adversary, margin)}


def check_daln_transfer(features_s, features_t, W, reversal):
    loss = -daln.nuclear_gap(reverse_gradient(torch.cat([features_s, features_t]), reversal) @ W.T)
    return {
        "loss": loss,
        "grad_features_t": gradient(loss, features_t),
        "grad_W": gradient(loss, W),
    }


def check_st_binary(logit_t, threshold):
    loss = losses.pseudo_label_loss(two_logits(logit_t), two_logits(logit_t), threshold)
    return {"loss": loss, "selected": (gradient(loss, logit_t) != 0).float()}


def check_cst_tsallis(logits_t, temperature, alpha):
    return {"loss": cst.tsallis_entropy(logits_t, temperature, alpha)}


def check_cst_cycle(features_s, features_t, labels_s, logits_t, ridge):
    return {"loss": cst.cycle_loss(features_s, labels_s, features_t, logits_t, ridge)}


def check_dca_schedule(progress, lambda0, clamp, eta):
    def shares(schedule):
        return [curriculum.target_share(r, schedule, eta) for r in progress.tolist()]

    alpha, beta = zip(
        *(curriculum.beta_parameters(t, lambda0) for t in shares("ramp")), strict=True
    )
    printed, charbonnier = shares("printed"), shares("charbonnier")
    return {"alpha": alpha, "beta": beta, "t_printed": printed, "t_charbonnier": charbonnier}


def check_dca_mixup(x_s, x_t, labels_s, logit_t, mix, v, threshold):
    seen = {}

    def network(x):
        seen.update(x=x, z=x @ v)
        return two_logits(seen["z"])

    batch = Batch(x_s, labels_s, x_t, 0.5)
    loss = dca.curriculum_loss(network, batch, two_logits(logit_t), mix, threshold)
    # BCE's gradient is (q - label) / b on a kept row, and 0 on the others.
    error = gradient(loss, seen["z"]) * len(x_s)
    labels = seen["z"].sigmoid() - error
    return {"loss": loss, "mixed_x": seen["x"][error != 0], "mixed_labels": labels[error != 0]}


def check_dca_spectral(features_s, labels_s):
    csd, dsd = dca.spectral_debiasing(features_s, labels_s, classes=2)
    return {"csd": csd, "dsd": dsd, "grad_features_s": gradient(csd + dsd, features_s)}


check_dca_mixup_none_selected = check_dca_mixup
check_dca_spectral_no_positive = check_dca_spectral


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    inputs = {name: torch.tensor(value) for name, value in case["inputs"].items()}
    for value in inputs.values():
        value.requires_grad_(value.is_floating_point())
    ours = globals()[f"check_{case['name']}"](**inputs, **case["parameters"])
    for name, expected in case["expected"].items():
        torch.testing.assert_close(
            torch.as_tensor(ours[name]), torch.tensor(expected), **REFERENCE["tolerance"]
        )
