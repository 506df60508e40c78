"""Labelled pictures made from a seed, for the demo and the tests."""

from gwd_ssc.synthetic.aerial import write_aerial
from gwd_ssc.synthetic.text import write_text

__all__ = ["write_aerial", "write_text"]
