"""The size and length of a latency job, known before anything is sent."""

from dataclasses import dataclass

from evaluations.core.errors import InputError
from evaluations.core.spec import LoadSpec
from evaluations.core.traffic import Traffic
from evaluations.core.wording import duration
from evaluations.load.schedule import Stream, measured_stream, warmup_stream


@dataclass(frozen=True)
class Plan:
    load: LoadSpec
    arms: int
    warmup: Stream
    measured: Stream

    @property
    def requests(self) -> int:
        """Over all arms, warm-up included."""
        return (len(self.warmup) + len(self.measured)) * (1 if self.load.interleave == "split" else self.arms)

    @property
    def seconds(self) -> float | None:
        """Unknown for a closed loop, where the arms set the pace."""
        if self.load.mode == "concurrency":
            return None
        return (self.warmup.seconds + self.measured.seconds) * (self.arms if self.load.interleave == "blocks" else 1)


def plan_load(traffic: Traffic, load: LoadSpec, arms: int) -> Plan:
    measured = measured_stream(traffic, load, arms)
    if len(measured) < arms and load.interleave == "split":
        raise InputError("The traffic log has fewer requests than there are arms to deal them to. Use blocks.")
    plan = Plan(load, arms, warmup_stream(traffic, load, arms, measured), measured)
    if plan.seconds and plan.seconds > load.max_minutes * 60:
        ways = _ways_to_shorten(plan, plan.seconds / (load.max_minutes * 60))
        raise InputError(
            f"The load would take {duration(plan.seconds)}, over max_minutes: {load.max_minutes:g}. "
            f"To shorten it: {'; '.join(ways)}. Or raise max_minutes."
        )
    return plan


def _ways_to_shorten(plan: Plan, times_too_long: float) -> list[str]:
    load, factor = plan.load, times_too_long * 1.1
    if load.mode == "replay":
        ways = [f"set scale: {load.scale * factor:.3g}, which multiplies the load", "use mode: rate"]
    else:
        ways = [f"set rate: {load.rate * factor:.3g}"]
    if load.mode == "replay" and load.window == "all":
        ways.append("use window: curve or busy_hour")
    elif (fewer := int((load.requests + load.warmup) / factor) - load.warmup) > 0:
        ways.append(f"set requests: {fewer}")
    if load.interleave == "blocks" and plan.arms > 1:
        ways.append(f"use interleave: mirror, {plan.arms} times quicker, if the arms have separate back ends")
    return ways
