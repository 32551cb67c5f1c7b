# Found by sse-chaos hunt. The test fails when the stream ends cleanly amid token (GET /runs/*/chat).
seed: 1
rules:
- {fault: close, urlPattern: /runs/*/chat$, method: GET, attempt: 1, eventType: token, onNth: 11, when: before, end: clean}
fixtures:
- urlPattern: /chat
  events:
  - event: token
    data: {text: 'wörd0 '}
    id: "1"
  - event: token
    data: {text: 'wörd1 '}
    id: "2"
  - event: token
    data: {text: 'wörd2 '}
    id: "3"
  - event: token
    data: {text: 'wörd3 '}
    id: "4"
  - event: token
    data: {text: 'wörd4 '}
    id: "5"
  - event: token
    data: {text: 'wörd5 '}
    id: "6"
  - event: token
    data: {text: 'wörd6 '}
    id: "7"
  - event: token
    data: {text: 'wörd7 '}
    id: "8"
  - event: token
    data: {text: 'wörd8 '}
    id: "9"
  - event: token
    data: {text: 'wörd9 '}
    id: "10"
  - event: token
    data: {text: 'wörd10 '}
    id: "11"
  - event: token
    data: {text: 'wörd11 '}
    id: "12"
  - event: token
    data: {text: 'wörd12 '}
    id: "13"
  - event: token
    data: {text: 'wörd13 '}
    id: "14"
  - event: token
    data: {text: 'wörd14 '}
    id: "15"
  - event: token
    data: {text: 'wörd15 '}
    id: "16"
  - event: token
    data: {text: 'wörd16 '}
    id: "17"
  - event: token
    data: {text: 'wörd17 '}
    id: "18"
  - event: token
    data: {text: 'wörd18 '}
    id: "19"
  - event: token
    data: {text: 'wörd19 '}
    id: "20"
  - event: done
    data: {}
    id: "21"
  onReconnect: last-event-id
