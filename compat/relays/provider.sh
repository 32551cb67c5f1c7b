# A provider for socat to run: answers one request as the case in $1 says, and leaves notes in $2.
name=$1 notes=$2
read -r request
echo "$request" >>"$notes/asked"
trap 'echo >>"$notes/closed"' EXIT
trap exit PIPE TERM

case $name:$request in
  chunked:* | gzip:*) chunked=1 ;;
  close-delimited:* | *HTTP/1.0*) chunked= ;;
  *) chunked=1 ;;
esac

put() {
  if [ "$chunked" ]; then printf '%x\r\n%s\n\n\r\n' $((${#1} + 2)) "$1"; else printf '%s\n\n' "$1"; fi
}
chunk() {
  put 'data: {"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,'"$1}]}"
}
word() { chunk '"delta":{"content":" '"$1"'"},"finish_reason":null'; }
end_body() { [ -z "$chunked" ] || printf '0\r\n\r\n'; }

case $name in
  429*)
    printf 'HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\n'
    printf 'Content-Type: application/json\r\nContent-Length: 32\r\n\r\n{"error":{"message":"Refused."}}'
    exit ;;
  leave-before-head) cat >/dev/null; exit ;;
esac

printf 'HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n'
[ -z "$chunked" ] || printf 'Transfer-Encoding: chunked\r\n'
printf '\r\n'
word alpha; word bravo; word charlie
sleep 1

case $name in
  chunked | close-delimited | gzip | leave-in-silence) cat >/dev/null; exit ;;
  leave-mid-stream) while sleep 0.1; do word more || exit; done ;;
  early-end) end_body; exit ;;
  abort | reset) exit ;;
  error) put 'data: {"error":{"message":"Overloaded.","type":"server_error"}}' ;;
  flood)
    long=$(printf '%8192s' | tr ' ' x) left=6144
    while [ $((left -= 1)) -ge 0 ]; do word "$long" || exit; done
    echo >"$notes/flooded" ;;
  *) word omega; chunk '"delta":{},"finish_reason":"stop"' ;;
esac
put 'data: [DONE]'
end_body
