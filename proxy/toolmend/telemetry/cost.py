"""What an exchange cost."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from toolmend.policy.prices import Model, Prices
from toolmend.telemetry.record import Record

_VERTEX_REGION = re.compile(r"/locations/(?!global/)")
_BEDROCK_REGION = re.compile(r"(?<!global\.)anthropic\.claude-")


def model_of(record: Record, prices: Prices, answered_by: str | None = None) -> Model:
    """An ARN or a deployment's name need not say which model it is, but the reply does."""
    model_id = record.model_id or record.model or ""
    if answered_by and not (record.model or "").startswith("claude-") and prices.rates(model_id) is None:
        model_id = answered_by
    regional = _BEDROCK_REGION.search(model_id) or _VERTEX_REGION.search(record.path)
    return Model(model_id, bool(regional))


def price(record: Record, usage: Mapping[str, Any], prices: Prices, answered_by: str | None = None) -> None:
    """Fills in `cost_usd` and `miss_price`."""
    model = model_of(record, prices, answered_by)
    record.cost_usd = prices.cost(model, usage) if usage else None
    if record.cost_usd:
        record.miss_price = prices.miss_price(model, usage) or None
