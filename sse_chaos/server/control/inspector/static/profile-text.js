// A profile's text, from the proxy's report of it or from a file.

const MAX_FILE_MIB = 8; // the proxy's default limit for a profile
export const EXAMPLE = "# - {fault: drop, eventType: token, probability: 0.15}";
const LEFT_OUT = "# The scope's fixtures, framings and claim stay unless you name them, as in `fixtures: []`.";

const PLAIN_WORD = /^(?!(null|true|false|yes|no|on|off)$)[a-z/][\w/-]*$/i;

/** @param {unknown} value */
const spelled = (value) => (typeof value === "string" && PLAIN_WORD.test(value) ? value : JSON.stringify(value));

/** @param {import("./types").ProfileReport} profile */
export function asYaml({ scope: _, rules, ...settings }) {
  const head = Object.entries(settings).map(([key, value]) => `${key}: ${spelled(value)}\n`);
  const lines = rules.map((rule) => {
    const keys = Object.entries(rule).filter(([key]) => key !== "matched" && key !== "fired");
    return `  - {${keys.map(([key, value]) => `${key}: ${spelled(value)}`).join(", ")}}`;
  });
  return `${LEFT_OUT}\n${head.join("")}rules:\n${lines.join("\n") || `  ${EXAMPLE}`}\n`;
}

/**
 * FileReader, unlike `file.text()`, also reads UTF-16 that has a byte order mark.
 * @param {File} file
 */
export async function textOf(file) {
  if (file.size > MAX_FILE_MIB << 20) throw new Error(`${file.name} is larger than ${MAX_FILE_MIB} MiB.`);
  const reader = new FileReader();
  await new Promise((resolve) => {
    reader.onloadend = resolve;
    reader.readAsText(file);
  });
  if (reader.error) throw reader.error;
  const text = String(reader.result);
  if (text.includes("\uFFFD") || text.includes("\0")) throw new Error(`${file.name} is not UTF-8 text.`);
  return text;
}
