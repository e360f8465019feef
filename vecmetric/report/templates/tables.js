// The ranking, the comparison of two systems, and the scores by group.

const SIGNIFICANCE_LEVEL = 0.05;
// A larger table of groups would make the page slow.
const MOST_GROUP_CELLS = 10000;

function drawRanking(metric) {
  const body = document.querySelector("#scores tbody");
  metric.order.forEach((system, place) => {
    const row = body.querySelector(`[data-system="${system}"]`);
    const next = metric.order[place + 1] ?? system;
    row.classList.toggle("cluster-end", metric.clusters[next] !== metric.clusters[system]);
    row.querySelector(".rank")?.replaceChildren(metric.ranks[system]);
    body.append(row);
  });
  const heading = document.querySelector(`[data-metric="${data.metrics.indexOf(metric)}"]`);
  markSorted(heading, metric.sign > 0 ? "descending" : "ascending");
}

function drawPair(system, against) {
  const rows = data.metrics.map((metric) => {
    const [gap, p] = [metric.totals[system] - metric.totals[against], metric.p[system][against]];
    const verdict = p >= SIGNIFICANCE_LEVEL ? "" : metric.sign * gap > 0 ? "better" : "worse";
    const interval = (own) => element("small", {}, ` ±${metric.intervals[own]}`);
    return element(
      "tr",
      {},
      element("th", { class: "name", scope: "row" }, metric.name),
      ...[system, against].map((own) => element("td", {}, metric.printed[own], interval(own))),
      element("td", { class: `difference ${verdict}` }, signed(gap, metric.digits), verdict && "*"),
      element("td", { class: "p" }, p.toFixed(4)),
      element("td", { class: `verdict ${verdict}` }, verdict ? `significantly ${verdict}` : "not significantly different"),
    );
  });
  document.querySelector("#pair tbody").replaceChildren(...rows);
  const [wins, losses] = [data.wins[system][against], data.wins[against][system]];
  const [first, second] = [system, against].map((own) => element("b", {}, ...systemLabel(own)));
  const ties = data.segments - wins - losses;
  byId("pair-outcomes").replaceChildren(
    `By each segment's ${data.focus.name}, `,
    first,
    ` has ${counted(wins, "win")}, ${counted(ties, "tie")} and ${counted(losses, "loss", "losses")} against `,
    second,
    ".",
  );
}

const groupName = (group) => element("bdi", {}, data.groups[group].trim() || "(no label)");

function drawGroups(metric) {
  const groups = [...data.groups.keys()]
    .sort((a, b) => data.groupSizes[b] - data.groupSizes[a])
    .slice(0, Math.floor(MOST_GROUP_CELLS / data.names.length))
    .sort((a, b) => a - b);
  if (groups.length < data.groups.length) {
    byId("groups-left-out").textContent = `The table has the largest ${counted(groups.length, "group")}.`;
  }
  const cell = (group, system) => {
    const scores = metric.byGroup[group];
    const best = scores.length > 1 && scores.every((other) => metric.sign * (scores[system] - other) >= 0);
    const view = { system: data.names[system], group: group + 1, search: "", at: "segments" };
    return element("td", { class: best && "best" }, link(view, fixed(scores[system], metric.digits)));
  };
  const groupLabel = (group) => [
    groupName(group),
    " ",
    element("small", {}, counted(data.groupSizes[group], "segment")),
  ];
  // The longer list runs down the page.
  const [rows, rowLabel, columns, columnLabel, content] =
    groups.length > data.names.length
      ? [groups, groupLabel, metric.order, systemLabel, cell]
      : [metric.order, systemLabel, groups, groupLabel, (system, group) => cell(group, system)];
  const headings = columns.map((column) => element("th", { scope: "col" }, ...columnLabel(column)));
  const lines = rows.map((row) => {
    const heading = element("th", { class: "name", scope: "row" }, ...rowLabel(row));
    return element("tr", {}, heading, ...columns.map((column) => content(row, column)));
  });
  document.querySelector("#groups table").replaceChildren(
    element("thead", {}, element("tr", {}, element("td", { class: "name" }), ...headings)),
    element("tbody", {}, ...lines),
  );
}
