"""The product's own loss code against the worked values in reference_losses.json."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from safeshift.evaluation import validators
from safeshift.methods import (
    ba3us,
    bifine,
    bsp,
    cdan,
    csdn,
    cst,
    daln,
    dan,
    dca,
    drmea,
    etn,
    iw_dann,
    iwan,
    mcc,
    mcd,
    mdd,
    pada,
    safn,
    san,
    shot,
)
from safeshift.methods.parts import curriculum, losses, reweighting, schedules
from safeshift.methods.parts.base import Batch
from safeshift.models.layers import reverse_gradient

REFERENCE = json.loads(Path(__file__).with_name("reference_losses.json").read_text())
CASES = REFERENCE["cases"]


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
        method.discriminate = partial(cdan.CDAN.discriminate, method)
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


def check_dan_mmd(features_s, features_t, bandwidth_factors):
    assert list(dan.BANDWIDTHS) == bandwidth_factors
    return {"loss": dan.squared_mmd(torch.cat([features_s, features_t]))}


def check_drmea_grassmann(features_s, features_t):
    return {"loss": drmea.grassmann_distance(features_s, features_t)}


def check_drmea_structure(features_s, labels_s, source_mean, features_t, logits_t, class_means):
    return {
        "inter": drmea.inter_class(features_s, labels_s, source_mean, len(class_means)),
        "intra": drmea.intra_class(features_t, logits_t, class_means),
    }


def check_san_terms(features_s, features_t, logits_s, logits_t, V):
    f, z = torch.cat([features_s, features_t]), torch.cat([logits_s, logits_t])
    return {
        "domain": san.selective_domain_loss(lambda x: x @ V[:, :, None], f, z, 1.0),
        "class_weights": san.class_weights(z.softmax(1)),
        "entropy": losses.entropy(z).mean(),
    }


def check_pada_terms(logits_t, logits_s, labels_s, d_s, d_t):
    g = pada.class_weights(logits_t)
    d = torch.cat([d_s, d_t]).logit()
    return {"class_weights": g, **pada.weighted_terms(logits_s, labels_s, d, g)}


def check_iwan_terms(d1_s, d_s, d_t):
    w, d = iwan.importance(d1_s.logit()), torch.cat([d_s, d_t]).logit()
    return {"weights": w, "domain": losses.source_weighted_domain_loss(d, w)}


def check_etn_terms(logits_s, labels_s, logits_t, aux_logits_s, aux_logits_t, d_s, d_t):
    method = SimpleNamespace(
        head=lambda f: f,
        discriminator=lambda f: torch.cat([d_s, d_t]).logit(),
        domain_weight=2,
        entropy_weight=1,
    )
    w = losses.mean_one(etn.transferability(aux_logits_s))
    z, aux = torch.cat([logits_s, logits_t]), torch.cat([aux_logits_s, aux_logits_t])
    terms = etn.ETN.weighted_terms(method, Batch(logits_s, labels_s, logits_t, 0.5), z, aux, w)
    return terms | {
        "weights": w,
        "aux_classification": terms["auxiliary_classification"],
        "aux_domain": terms["auxiliary_domain"] / 10,
    }


def check_safn_norm(features, delta):
    loss = safn.norm_growth(features)
    return {"loss": loss, "grad_features": gradient(loss, features)}


def check_ar_weights(critic_s, rho):
    return {"weights": reweighting.lowest_scoring_weights(critic_s.detach(), rho)}


def check_csdn_terms(logits_1, logits_2, theta, progress):
    p = logits_1.softmax(1), logits_2.softmax(1)
    gaps = csdn.sliced_gaps(*p, theta)
    return {
        "swd": gaps.sum(),
        "swd_weighted": (csdn.ambiguity(*p) * gaps).sum(),
        "class_weights": csdn.class_weights(torch.stack([logits_1, logits_2], 1), progress),
    }


def check_bifine_weights(centroids, features_t, aux_logits_s, labels_s):
    """The first reading. test_partial_steps.py works the one that is kept."""
    w2 = bifine.class_similarity(F.normalize(features_t) @ F.normalize(centroids).T, "clamped", 1)
    method = SimpleNamespace(spw=True, w2=w2, floor=0)
    return {"w2": w2, "weights": bifine.BiFine.weights(method, aux_logits_s, labels_s)}


def check_bifine_centroids(centroids, features_s, labels_s, momentum):
    c, seen = bifine.moved_centroids(
        centroids, torch.ones(len(centroids), 1).bool(), features_s, labels_s
    )
    return {"centroids": c, "ssd": bifine.separation(c, seen, "mean")}


def check_ba3us_terms(logits_s, labels_s, class_weights, labels_extra, **rows):
    z = torch.cat([logits_s, rows["logits_extra"], rows["logits_t"]])
    d = torch.cat([rows["d_s"], rows["d_extra"], rows["d_t"]]).logit()
    g_y = class_weights[torch.cat([labels_s, labels_extra])]
    return {
        "complement": ba3us.complement_entropy(logits_s, labels_s, class_weights),
        "domain": ba3us.balanced_domain_loss(d, z, g_y, len(logits_s)),
    }


def check_shot_information(logits_t):
    return {"loss": shot.information_loss(logits_t, diversity_weight=1)}


def array(tensor):
    return tensor.detach().double().numpy()


def check_iwcv_risk(d_s, errors, n_source, n_target, risk=validators.iwcv_risk):
    w = validators.importance_weights(array(d_s.logit()), n_source, n_target)
    return {"risk": risk(w, array(errors))}


def check_mcc_confusion(logits_t, temperature):
    return {"loss": mcc.class_confusion(logits_t, temperature)}


def check_bsp_penalty(features_s, features_t):
    return {"loss": bsp.spectral_penalty(torch.cat([features_s, features_t]))}


def check_iw_dann_terms(logits_s, labels_s, class_weights, source_prior, d_s, d_t):
    d = torch.cat([d_s, d_t]).logit()
    return iw_dann.weighted_terms(logits_s, labels_s, d, class_weights, source_prior, source_prior)


def check_dev_risk(**inputs):
    return check_iwcv_risk(**inputs, risk=validators.dev_risk)


def check_validator_scores(logits_t, temperature):
    p = array(logits_t.softmax(1))
    scores = {name: getattr(validators, name)(p) for name in ("infomax", "bnm", "snd")}
    return scores | {"entropy": -validators.mean_entropy(p)}


def check_class_ami(features_t, logits_t):
    return {"score": validators.class_ami(array(features_t), array(logits_t))}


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
