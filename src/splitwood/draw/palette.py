"""Colours that stay apart under the common kinds of colour blindness."""

# Okabe and Ito's (2008).
CLASSES = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
# Past so many classes no colours are distinct, so they mark a node's first, second and third instead.
RANKS = ("#0072B2", "#E69F00", "#009E73")
INK, MUTED, LINE, TRACK, PAPER = "#1A202C", "#566070", "#C3CAD4", "#E6E9EE", "#FFFFFF"
BRANCH, BAR = "#B4BDC9", "#2B8CBE"
_SHADES = (INK, 0), (INK, 0.45), (PAPER, 0.5), (INK, 0.7)
# After ColorBrewer's GnBu. It darkens steadily, so it reads in grey too.
_SCALE = ("#F3F9E4", "#C5E8C2", "#7BCCC4", "#2B8CBE", "#084081")


def mix(first: str, second: str, share: float) -> str:
    """Return the colour that is `share` of the way from the first to the second."""
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex().upper()


def ramp(share: float) -> str:
    """Return the colour for a number, from the lowest at 0 to the highest at 1."""
    step = min(int(place := share * (len(_SCALE) - 1)), len(_SCALE) - 2)
    return mix(_SCALE[step], _SCALE[step + 1], place - step)


def ink_on(colour: str) -> str:
    """Return the colour of text that stands out more from this background."""
    return PAPER if _luminance(colour) < 0.22 else INK


def behind_text(colour: str) -> str:
    """Darken a middling colour, on which neither light nor dark text is clear."""
    luminance = _luminance(colour)
    return mix(colour, "#000000", 1 - (0.19 / luminance) ** (1 / 2.2)) if 0.19 < luminance < 0.27 else colour


def _luminance(colour: str) -> float:
    red, green, blue = ((part / 255) ** 2.2 for part in bytes.fromhex(colour[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def class_colour(place: int) -> str:
    """Return a class's colour, which is the same in every chart. The palette repeats in other shades."""
    turn, hue = divmod(place, len(CLASSES))
    return mix(CLASSES[hue], *_SHADES[turn % len(_SHADES)])
