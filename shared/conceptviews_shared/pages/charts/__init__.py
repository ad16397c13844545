"""Charts as inline SVG, coloured by the page's theme."""
