"""Draw the paper's Figure 2 from a sweep: python jobs/figure2.py sweep/result.json figure.png"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

PANELS = {
    "agreement": ("Agreement (%)", 100, "Blues"),
    "gw_classes": ("Gromov-Wasserstein of classes (× 1,000)", 1000, "Blues_r"),
    "gw_objects": ("Gromov-Wasserstein of images (× 1,000)", 1000, "Blues_r"),
}

comparison = json.loads(Path(sys.argv[1]).read_text())["comparison"]
names, places = comparison["names"], range(len(comparison["names"]))
figure, panels = plt.subplots(1, 3, figsize=(14, 5.4), sharey=True, layout="constrained")
for axes, (measure, (title, factor, colours)) in zip(panels, PANELS.items(), strict=True):
    values = factor * np.array(comparison[measure])
    np.fill_diagonal(values, np.nan)
    picture = axes.imshow(np.sqrt(values), cmap=colours)
    for (row, column), value in np.ndenumerate(values):
        if row != column:
            is_dark = sum(picture.to_rgba(np.sqrt(value))[:3]) < 1.6
            colour = "white" if is_dark else "black"
            axes.text(column, row, f"{value:.1f}", ha="center", va="center", color=colour)
    axes.set(title=title, yticks=places, yticklabels=names)
    axes.set_xticks(places, names, rotation=40, ha="right")
figure.savefig(sys.argv[2], dpi=80, bbox_inches="tight")
