"""The capacity job: raise the rate in steps, and spare each arm once it has missed a limit."""

from evaluations.core.capacity import capacity_step, missed_at
from evaluations.core.spec import ExperimentSpec
from evaluations.load.conductor import Conductor, Keep
from evaluations.load.plan import Plan


def sweep_capacity(conductor: Conductor, steps: list[Plan], spec: ExperimentSpec, keep: Keep) -> None:
    conductor.warm_up(steps[0].warmup, steps[0].load)
    for number, step in enumerate(steps):
        chunks = conductor.send_round(step.measured, step.load, number)
        keep(chunks)
        missed = {chunk.arm for chunk in chunks if missed_at(capacity_step(chunk, step.load), spec.limits)}
        for arm in conductor.arms:
            arm.stopped |= arm.client.name in missed
