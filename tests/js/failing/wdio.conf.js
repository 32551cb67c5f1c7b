// The example's config, with or without its call of removeChaos.

import { config as example } from "../../../examples/webdriverio/wdio.conf.js";

export const config = { ...example, afterTest: process.env.REMOVE ? example.afterTest : [] };
