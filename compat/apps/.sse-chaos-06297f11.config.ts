// Written by sse-chaos hunt, which removes it again.
import configure from "./../../sse_chaos/search/subjects/hooks/config.cjs";
import config from "./playwright.config.ts";
export default configure(config);