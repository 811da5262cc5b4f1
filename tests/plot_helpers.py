"""Helpers that create matplotlib axes and inspect their artists."""

from matplotlib.figure import Figure


def create_axes():
    """Return the axes of a new figure that pyplot does not track."""
    return Figure().subplots()


def render_axes(ax):
    """Lay out the figure and return `ax`. matplotlib raises on invalid mathtext only at layout."""
    ax.figure.draw_without_rendering()
    return ax


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def find_line(ax, label_prefix):
    """Return the only line whose label, before escaping, starts with `label_prefix`."""
    escaped_prefix = label_prefix.replace("$", r"\$")
    (match,) = [
        line
        for line in ax.lines
        if line.get_label().lstrip("\N{ZERO WIDTH SPACE}").startswith(escaped_prefix)
    ]
    return match
