from safeshift.workflow.slurm import wait_for_earlier

ON_DEVICE = " {input.request:q} --threads {threads} --gpu-slots {params.gpu_slots}"


def after_earlier_submissions(wildcards):
    submitting = workflow.is_main_process and workflow.non_local_exec
    return wait_for_earlier(wildcards.job) if submitting else ""


def minutes(step):
    return lambda wildcards: RESOURCES.minutes * jobs.runs_in(step, wildcards.job)


rule train:
    """Train some runs that read the same domains, each on its own, and predict their targets."""
    input:
        needs("train"),
        request=request("train"),
    output:
        marker("train"),
    log:
        log_of("train"),
    threads: RESOURCES.threads
    resources:
        gpu=RESOURCES.gpus,
        mem_mb=RESOURCES.mem_mb,
        runtime=minutes("train"),
        slurm_extra=after_earlier_submissions,
    params:
        gpu_slots=RESOURCES.gpu_slots,
        seconds=PARAMS.checkpoint_seconds,
    shell:
        "safeshift step train" + ON_DEVICE + " --checkpoint-seconds {params.seconds}" + LOGGED


# A finished Source-only run meets a new target. The command trains nothing that is finished.
use rule train as predict with:
    input:
        needs("predict"),
        request=request("predict"),
    output:
        marker("predict"),
    log:
        log_of("predict"),
    resources:
        gpu=RESOURCES.gpus,
        mem_mb=RESOURCES.mem_mb,
        runtime=minutes("predict"),
        slurm_extra=after_earlier_submissions,


rule embed:
    """Compute a frozen backbone's features, once for each image."""
    input:
        needs("embed"),
        request=request("embed"),
    output:
        marker("embed"),
    log:
        log_of("embed"),
    threads: 16
    resources:
        gpu=RESOURCES.gpus,
        mem_mb=RESOURCES.mem_mb,
        runtime=RESOURCES.minutes,
    params:
        gpu_slots=RESOURCES.gpu_slots,
    shell:
        "safeshift step embed" + ON_DEVICE + LOGGED


rule analyse:
    """Singular values or t-SNE of a sample's features: too little work to queue for."""
    localrule: True
    input:
        needs("analyse"),
        request=request("analyse"),
    output:
        marker("analyse"),
    log:
        log_of("analyse"),
    threads: RESOURCES.threads
    params:
        gpu_slots=RESOURCES.gpu_slots,
    shell:
        "safeshift step analyse" + ON_DEVICE + LOGGED


rule evaluate:
    """Score the runs of one source and target. Training is never told the target's labels."""
    localrule: True
    input:
        needs("evaluate"),
        request=request("evaluate"),
    output:
        marker("evaluate"),
    log:
        log_of("evaluate"),
    shell:
        "safeshift step evaluate {input.request:q}" + LOGGED
