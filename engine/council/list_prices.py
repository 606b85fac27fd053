"""List prices, from genai-prices. Loading them is slow, so import this only where it is used.

Nothing else imports that library: two threads that enter it by different modules can deadlock.
"""

from genai_prices import Usage, calc_price, extract_usage
from genai_prices.data_snapshot import get_snapshot

__all__ = ["Usage", "calc_price", "extract_usage", "get_snapshot"]
