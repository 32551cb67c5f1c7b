seed: 1
settleMs: 250
rules:
- {name: swap.1, fault: reorder, by: 1, attempt: 1, onNth: 1}
- {name: gate.1, fault: stall, ms: 1, when: before, attempt: 1, onNth: 3}
- {name: swap.2, fault: reorder, by: 1, attempt: 1, onNth: 4}
fixtures:
- events:
  - data: "1"
  - data: "2"
  - data: "3"
  - data: "4"
