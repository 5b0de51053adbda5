// Draws the figure that the server put in the page, in the colours of the current scheme.

function drawChart() {
  const style = getComputedStyle(document.body);
  const colour = (key, value) => {
    const variable = /color$/.test(key) && /^var\((--[\w-]+)\)$/.exec(value);
    return variable ? style.getPropertyValue(variable[1]).trim() : value;
  };
  const figure = JSON.parse(document.getElementById("figure").textContent, colour);
  figure.layout.font.family = style.fontFamily;
  const chart = document.getElementById("chart");
  if (figure.layout.showlegend) {
    // A legend takes its room from the plot, so the chart grows by the rows that it needs.
    const perRow = Math.max(1, Math.floor(chart.clientWidth / 260));
    chart.style.height = `${22 + 1.4 * Math.ceil(figure.data.length / perRow)}rem`;
  }
  Plotly.react(chart, figure.data, figure.layout, { displayModeBar: false, responsive: true });
}

drawChart();
document.addEventListener("htmx:afterSettle", drawChart);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawChart);
for (const name of ["beforeprint", "afterprint"]) addEventListener(name, drawChart);
