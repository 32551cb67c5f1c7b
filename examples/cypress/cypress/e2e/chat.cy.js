describe("chat", () => {
  it("offers a retry when tokens go missing", () => {
    cy.injectChaos({
      seed: 42,
      sse: {
        drops: [{ urlPattern: "/chat/stream", eventType: "token", probability: 0.15 }],
        delays: [{ urlPattern: "/chat/stream", eventType: "token", delayMs: 750, probability: 1 }],
      },
    });

    cy.visit("/chat");
    cy.get('[data-testid="prompt"]').type("How do streams break?");
    cy.get('[data-testid="send"]').click();

    cy.get('[data-testid="streaming-indicator"]').should("be.visible");
    cy.get('[data-testid="retry-stream"]').should("be.visible");
    cy.getChaosLog().should((log) => {
      expect(log.some((entry) => entry.type === "sse:drop" && entry.applied)).to.equal(true);
    });
  });
});
