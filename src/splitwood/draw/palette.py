"""Colours that stay apart under the common kinds of colour blindness."""

# Okabe and Ito's (2008).
CLASSES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
# Past so many classes no colours are distinct, so they mark a node's first, second and third instead.
RANKS = ("#0072B2", "#E69F00", "#009E73")
INK, MUTED, LINE, TRACK, PAPER = "#1A202C", "#566070", "#C3CAD4", "#E6E9EE", "#FFFFFF"
_LOW, _MIDDLE, _HIGH = "#0072B2", "#B5B9C0", "#D55E00"


def mix(first: str, second: str, share: float) -> str:
    """Return the colour that is `share` of the way from the first to the second."""
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex().upper()


def ramp(share: float) -> str:
    """Return the colour for a number, from the lowest at 0 to the highest at 1."""
    return mix(_LOW, _MIDDLE, 2 * share) if share < 0.5 else mix(_MIDDLE, _HIGH, 2 * share - 1)
