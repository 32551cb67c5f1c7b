import { $, browser, expect } from "@wdio/globals";

describe("chat", () => {
  it("offers a retry when tokens go missing", async () => {
    await browser.url("/chat");
    await browser.injectChaos({
      seed: 42,
      sse: {
        drops: [{ urlPattern: "/chat/stream", eventType: "token", probability: 0.15 }],
        delays: [{ urlPattern: "/chat/stream", eventType: "token", delayMs: 750, probability: 1 }],
      },
    });

    await $('[data-testid="prompt"]').setValue("How do streams break?");
    await $('[data-testid="send"]').click();

    await expect($('[data-testid="streaming-indicator"]')).toBeDisplayed();
    await expect($('[data-testid="retry-stream"]')).toBeDisplayed();
    const log = await browser.getChaosLog();
    expect(log.some((entry) => entry.type === "sse:drop" && entry.applied)).toBe(true);
  });

  it("completes the answer in the next test, which has no faults", async () => {
    await browser.url("/chat");
    await $('[data-testid="prompt"]').setValue("How do streams break?");
    await $('[data-testid="send"]').click();

    await $('[data-testid="status"][data-state="complete"]').waitForExist({ timeout: 20_000 });
  });
});
