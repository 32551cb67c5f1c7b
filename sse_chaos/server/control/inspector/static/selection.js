// The stream on show and its selected row, which the lanes, the events and the details all follow.

/** @import { Row, Story } from "./types" */

/** @type {Story | null} */
export let story = null;
/** @type {Row | null} */
export let selected = null;

/**
 * `another` is false for a later state of the same stream.
 * @type {{ show(story: Story, another: boolean): void, showSelected(): void }[]}
 */
const parts = [];

/** @param {typeof parts} added */
export const follow = (...added) => parts.push(...added);

/** @param {Row | null} row it may be of an earlier state of the story */
const asItIsNow = (row) => story?.rows.find(({ key }) => key === row?.key) ?? null;

/** @param {Story | null} next */
export function setStory(next) {
  const another = story?.name !== next?.name;
  story = next;
  selected = another ? null : asItIsNow(selected);
  if (next) for (const part of parts) part.show(next, another);
}

/** @param {Row | null} row */
export function select(row) {
  selected = asItIsNow(row);
  for (const part of parts) part.showSelected();
}
