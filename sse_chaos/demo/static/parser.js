// Bytes to SSE events, as the WHATWG standard reads them. A read may end anywhere.

/** @typedef {{ type: string, data: string, id: string }} StreamEvent */

export class EventParser {
  #bug;
  #decoder = new TextDecoder();
  #unfinishedLine = "";
  #endedInCr = false;
  #type = "";
  #id = "";
  /** @type {string[]} */
  #data = [];

  /** @param {import("./switches.js").Bug} bug */
  constructor(bug) {
    this.#bug = bug;
  }

  /**
   * @param {Uint8Array} bytes one read
   * @returns {StreamEvent[]} the events that it completes
   */
  feed(bytes) {
    let text = this.#decoder.decode(bytes, { stream: this.#bug !== "decode-each-chunk" });
    if (text === "") return [];

    // A CR ends its line at once, so an LF at the start of the next read ends nothing.
    if (this.#endedInCr && this.#bug !== "crlf-as-two-lines") text = text.replace(/^\n/, "");
    this.#endedInCr = text.endsWith("\r");

    const lines = (this.#unfinishedLine + text).split(/\r\n|\r|\n/);
    if (this.#bug === "parse-half-record") lines.push("", "");
    this.#unfinishedLine = lines.pop() ?? "";
    return lines.flatMap((line) => this.#readLine(line));
  }

  /**
   * @param {string} line
   * @returns {StreamEvent[]}
   */
  #readLine(line) {
    if (line === "") return this.#endRecord();
    const [, field, value = ""] = /^([^:]*)(?:: ?(.*))?$/s.exec(line) ?? [];
    if (field === "event") this.#type = value;
    if (field === "data") this.#data.push(value);
    if (field === "id" && !value.includes("\0")) this.#id = value;
    return [];
  }

  #endRecord() {
    const event = { type: this.#type || "message", data: this.#data.join("\n"), id: this.#id };
    const hasData = this.#data.length > 0;
    this.#type = "";
    this.#data = [];
    return hasData ? [event] : [];
  }
}
