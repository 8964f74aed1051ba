"""Draws the ratios as bars on a logarithmic scale, with a tick mark at each target ratio."""

import math

LEFT_MARGIN, ROW_HEIGHT, DECADE_WIDTH = 150, 22, 150


def get_x_coordinate(ratio):
    return round(LEFT_MARGIN + DECADE_WIDTH * (math.log10(max(ratio, 0.1)) + 1), 1)


def draw_chart(results):
    chart_bottom = 30 + ROW_HEIGHT * len(results)
    svg_elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="840" height="{chart_bottom + 30}" font-family="sans-serif" '
        'font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT_MARGIN}" y="16">How many times better mq is than its peer; the tick is the target</text>']
    for ratio in (0.1, 1, 10, 100, 1000):
        svg_elements.append(f'<path d="M{get_x_coordinate(ratio)} 26V{chart_bottom}" stroke="#ccc"/>'
                            f'<text x="{get_x_coordinate(ratio)}" y="{chart_bottom + 18}" '
                            f'text-anchor="middle">{ratio}×</text>')
    for index, result in enumerate(results):
        row_top = 30 + ROW_HEIGHT * index
        bar_left, bar_right = sorted((get_x_coordinate(1), get_x_coordinate(result["ratio"])))
        color = "#2a7ab0" if result["met"] else "#d9822b"
        svg_elements.append(
            f'<text x="{LEFT_MARGIN - 8}" y="{row_top + 13}" text-anchor="end">{result["row"]}</text>'
            f'<path d="M{bar_left} {row_top + 9}H{bar_right}" stroke="{color}" stroke-width="14"/>'
            f'<path d="M{get_x_coordinate(result["target"])} {row_top}v18" stroke="black" stroke-width="2"/>'
            f'<text x="{max(bar_right, get_x_coordinate(result["target"])) + 6}" y="{row_top + 13}">'
            f'{result["ratio"]:.1f}×</text>'
        )
    return "\n".join(svg_elements) + "\n</svg>\n"
