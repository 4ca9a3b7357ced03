# shellcheck shell=bash
# A mock Kafka cluster for a test script, which sources this file. It ends when the script does.

# kafka_start PROGRAM [BROKERS]: PROGRAM is the built mock-kafka. Sets KAFKA_BROKERS.
kafka_start() {
    coproc KAFKA_MOCK { exec "$@"; }
    read -r -t 60 -u "${KAFKA_MOCK[0]}" KAFKA_BROKERS
}

# kafka_tell COMMAND...: one of those in mock_kafka.c. Returns once it has taken effect. Not for a
# subshell or a pipeline.
kafka_tell() {
    local answer=
    echo "$*" >&"${KAFKA_MOCK[1]}"
    read -r -t 60 -u "${KAFKA_MOCK[0]}" answer
    if [[ $answer != ok ]]; then
        echo "mock-kafka: $*: $answer" >&2
        return 1
    fi
}

# kafka_read TOPIC [KCAT OPTION...]: print all that the topic holds.
kafka_read() {
    kcat -q -F /dev/null -b "$KAFKA_BROKERS" -X fetch.wait.max.ms=10 -C -e -o beginning -t "$@"
}
