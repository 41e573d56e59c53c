// The errors of dead and waiting rows, with how many rows have each. Choosing one narrows the list to it.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { groupsOf, rowsLink } from "../state/filter.js";
import { fetched, meter, section, toneOf } from "./parts.js";

/** @param {import("../state/filter.js").Filter} filter */
export function errorGroups(filter) {
  if (filter.state && filter.state !== "dead" && filter.state !== "waiting") return null;
  const answer = groupsOf(filter);
  if (answer.data?.groups.length === 0) return null;
  return section("By error", h("div.card.choices.groups", fetched(answer, ({ groups, more, capped }) => [
    groups.map(({ state, error, count: rows }) => {
      const chosen = Boolean(filter.exact) && filter.error === error && filter.state === state;
      const href = rowsLink(chosen ? { ...filter, error: undefined, exact: undefined } : { ...filter, state, error, exact: "true" });
      // No filter picks out the rows whose error is empty.
      return h("a", { key: `${state} ${error}`, href: error ? href : undefined, "aria-current": chosen },
        h("span.mono.user.clamp.grow", error || "(no text)"),
        h("span.count", count(rows), capped && "+", !filter.state && ` ${state}`),
        meter(toneOf(state), rows, groups[0].count));
    }),
    more && h("p.soft", "There are more. Search to narrow them."),
  ])));
}
