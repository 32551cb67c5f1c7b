# Found by sse-chaos hunt, with seed 1.
seed: 1
rules:
- {name: gate.3, fault: drop, attempt: 1, onNth: 3}
fixtures:
- events:
  - data: "1"
  - data: "2"
  - data: "3"
  - data: "4"
