seed: 1
rules:
- {name: drop-1.1, fault: drop, attempt: 1, onNth: 1}
- {name: delay-1.1, fault: delay, delayMs: 38, attempt: 1, onNth: 3}
- name: split-1.1
  fault: split
  at: [14, utf8, crlf, field, blank-line, middle, 9]
  gapMs: 20
  attempt: 1
  onNth: 5
- {name: split-2.1, fault: split, size: 7, firstCut: 7, gapMs: 20, attempt: 1, onNth: 7}
- {name: truncate-1.1, fault: truncate, keep: 9, end: none, attempt: 1, onNth: 11}
- {name: stall-1.1, fault: stall, ms: 50, heartbeatMs: 20, when: before, attempt: 1, onNth: 17}
- {name: stall-2.1, fault: stall, when: after, attempt: 1, onNth: 19}
- {name: corrupt-1.1, fault: corrupt, strategy: truncate, attempt: 1, onNth: 21}
- {name: corrupt-2.1, fault: corrupt, strategy: malformed-json, attempt: 1, onNth: 23}
- {name: corrupt-3.1, fault: corrupt, strategy: empty, attempt: 1, onNth: 25}
- {name: duplicate-1.1, fault: duplicate, copies: 2, attempt: 1, onNth: 27}
- {name: reorder-1.1, fault: reorder, by: 2, attempt: 1, onNth: 29}
- name: reorder-2.1
  fault: reorder
  behind:
    kind: [done]
  attempt: 1
  onNth: 31
- {name: coalesce-1.1, fault: coalesce, count: 3, maxWaitMs: 40, attempt: 1, onNth: 33}
- name: inject-1.1
  fault: inject
  send:
  - event: token
    data: {n: 1}
  - {comment: hi}
  - {raw: 'data: x'}
  when: before
  attempt: 1
  onNth: 35
- name: inject-2.1
  fault: inject
  send:
  - event: token
    data: {n: 1}
  - {comment: hi}
  - {raw: 'data: x'}
  when: instead
  attempt: 1
  onNth: 37
- name: inject-3.1
  fault: inject
  send:
  - event: token
    data: {n: 1}
  - {comment: hi}
  - {raw: 'data: x'}
  when: after
  attempt: 1
  onNth: 39
- {name: reframe-1.1, fault: reframe, newline: crlf, bom: true, multiline: true, ids: true, attempt: 1, onNth: 43}
- {name: reframe-2.1, fault: reframe, newline: cr, noSpace: true, unknownField: true, padTo: 60, attempt: 1, onNth: 45}
- {name: stall-3.1, fault: stall, ms: 30, when: before, attempt: 1, onNth: 46}
- {name: stall-3.2, fault: stall, ms: 2, when: before, attempt: 1, onNth: 47}
- {name: close-1.1, fault: close, end: reset, attempt: 1, onNth: 46, when: after}
