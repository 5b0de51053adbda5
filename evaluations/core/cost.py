"""What a thousand queries cost."""

import numpy as np
from numpy.typing import NDArray

from evaluations.core.report import CostParts
from evaluations.core.spec import CostSpec

HOURS_A_MONTH = 730


def cost_parts(prices: CostSpec, pairs: NDArray[np.floating], monthly_queries: int | None) -> CostParts:
    """Price each part per 1k queries. `pairs` holds one count per request that reported it."""
    per_pair: float | None = 0.0
    if prices.usd_per_1k_pairs:
        # A hosted reranker rounds each request up to its billing step, so rounding the mean would undercharge.
        billed = np.ceil(pairs.astype(np.float64) / prices.pairs_step) * prices.pairs_step
        per_pair = float(billed.mean()) * prices.usd_per_1k_pairs if len(pairs) else None
    provisioned: float | None = 0.0
    if monthly_bill := prices.replicas * prices.usd_per_replica_hour * HOURS_A_MONTH:
        provisioned = monthly_bill / monthly_queries * 1000 if monthly_queries else None
    return CostParts(queries=prices.usd_per_1k_queries, pairs=per_pair, replicas=provisioned)
