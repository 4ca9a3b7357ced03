import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;

/**
 * Kafka's own clients, for the tests to prepare topics and read them back. Java is slow to start,
 * so one process answers each line of JSON on standard input with another.
 */
public class JavaClient {
    record Request(String verb, String topic, List<List<Integer>> replicas,
                   Map<String, String> settings, String user, String operation,
                   List<String> keys) {}

    record Stored(int partition, long offset, long timestamp, String key, String body,
                  Map<String, String> headers) {}

    final Map<String, Object> settings =
        Map.of("bootstrap.servers", System.getenv("TEST_KAFKA_BROKERS"), "fetch.max.wait.ms", 10,
               "allow.auto.create.topics", false,
               // On a new topic, a second batch can get in ahead of a refused first, and strand it.
               "max.in.flight.requests.per.connection", 1);
    final Admin admin = Admin.create(settings);

    Object create(Request request) throws Exception {
        var assignment = new HashMap<Integer, List<Integer>>();
        for (var replicas : request.replicas)
            assignment.put(assignment.size(), replicas);
        var topic = new NewTopic(request.topic, assignment).configs(request.settings);
        return admin.createTopics(List.of(topic)).all().get();
    }

    Object describe(String topic) throws Exception {
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        var values = new HashMap<String, String>();
        for (var entry : admin.describeConfigs(List.of(resource)).all().get().get(resource).entries())
            values.put(entry.name(), entry.value());
        var partitions = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic)
                             .partitions();
        return Map.of("settings", values,
                      "leaders", partitions.stream().map(each -> each.leader().id()).toList(),
                      "replicas", partitions.get(0).replicas().size());
    }

    Object allow(Request request) throws Exception {
        var acl = new AclBinding(
            new ResourcePattern(ResourceType.TOPIC, request.topic, PatternType.LITERAL),
            new AccessControlEntry("User:" + request.user, "*",
                                   AclOperation.fromString(request.operation),
                                   AclPermissionType.ALLOW));
        admin.createAcls(List.of(acl)).all().get();
        // The controller has answered, but it is the broker that enforces.
        while (admin.describeAcls(acl.toFilter()).values().get().isEmpty())
            Thread.sleep(10);
        return null;
    }

    Object produce(Request request) {
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(settings, text, text)) {
            for (var key : request.keys)
                producer.send(new ProducerRecord<>(request.topic, key, "from Java"));
        }
        return null;
    }

    Object read(String topic) {
        var text = new StringDeserializer();
        var stored = new ArrayList<Stored>();
        try (var consumer = new KafkaConsumer<>(settings, text, text)) {
            var partitions = consumer.partitionsFor(topic).stream()
                                 .map(each -> new TopicPartition(topic, each.partition())).toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
                for (var each : consumer.poll(Duration.ofMillis(100))) {
                    var headers = new HashMap<String, String>();
                    for (var header : each.headers())
                        headers.put(header.key(), text.deserialize(topic, header.value()));
                    stored.add(new Stored(each.partition(), each.offset(), each.timestamp(),
                                          each.key(), each.value(), headers));
                }
            }
        }
        return stored;
    }

    Object answer(Request request) throws Exception {
        return switch (request.verb) {
            case "create" -> create(request);
            case "describe" -> describe(request.topic);
            case "topics" -> admin.listTopics().names().get();
            case "allow" -> allow(request);
            case "produce" -> produce(request);
            case "read" -> read(request.topic);
            default -> throw new IllegalArgumentException(request.verb);
        };
    }

    public static void main(String[] arguments) throws Exception {
        var json = new ObjectMapper();
        var client = new JavaClient();
        var lines = new Scanner(System.in, StandardCharsets.UTF_8);
        while (lines.hasNextLine()) {
            var reply = new HashMap<String, Object>();
            try {
                reply.put("result", client.answer(json.readValue(lines.nextLine(), Request.class)));
            } catch (Exception error) {
                reply.put("error", error.toString());
            }
            System.out.writeBytes(json.writeValueAsBytes(reply));
            System.out.println();
        }
        System.exit(0);
    }
}
