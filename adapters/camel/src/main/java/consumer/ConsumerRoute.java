package consumer;

import java.util.Map;
import org.apache.camel.Exchange;
import org.apache.camel.Message;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.kafka.KafkaConfiguration;
import org.apache.camel.component.kafka.KafkaConstants;
import org.apache.camel.component.kafka.KafkaEndpoint;
import org.apache.camel.component.kafka.PollOnError;
import org.apache.camel.component.kafka.consumer.DefaultKafkaManualCommitFactory;
import org.apache.camel.component.kafka.consumer.KafkaManualCommit;
import org.apache.camel.model.OnExceptionDefinition;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** From the topic to the handler to a manual commit, with Camel's redelivery in between. */
final class ConsumerRoute extends RouteBuilder {
  private final Settings settings;
  private final Handler handler;

  ConsumerRoute(Settings settings) {
    this.settings = settings;
    handler = new Handler(settings.handlerUrl());
  }

  @Override
  public void configure() {
    giveUp(onException(Failure.Permanent.class));
    OnExceptionDefinition retryable = redeliver(onException(Failure.Retryable.class));
    // Otherwise the failure reaches the consumer, which goes back to the last commit.
    if (!settings.strict() || settings.deadLetter().isPresent()) {
      giveUp(retryable);
    }
    from(source()).process(this::call).process(ConsumerRoute::commit);
  }

  private OnExceptionDefinition redeliver(OnExceptionDefinition clause) {
    Settings.Backoff backoff = settings.backoff();
    return clause
        .maximumRedeliveries(settings.attempts() - 1)
        .redeliveryDelay(backoff.firstMs())
        .useExponentialBackOff()
        .backOffMultiplier(backoff.factor())
        .maximumRedeliveryDelay(backoff.maxMs());
  }

  private void giveUp(OnExceptionDefinition clause) {
    clause.handled(true);
    settings.deadLetter().ifPresent(topic -> clause.to(destination(topic)));
    clause.process(ConsumerRoute::commit);
  }

  private void call(Exchange exchange) {
    Message message = exchange.getMessage();
    Headers headers = message.getHeader(KafkaConstants.HEADERS, Headers.class);
    Failure.throwUnlessOk(handler.call(message.getBody(byte[].class), headers));
  }

  private static void commit(Exchange exchange) {
    exchange.getMessage().getHeader(KafkaConstants.MANUAL_COMMIT, KafkaManualCommit.class).commit();
  }

  private KafkaEndpoint source() {
    KafkaEndpoint endpoint = topic(settings.source(), ClientProperties.consumer(settings));
    endpoint.setKafkaManualCommitFactory(new DefaultKafkaManualCommitFactory());
    KafkaConfiguration options = endpoint.getConfiguration();
    options.setGroupId(settings.group());
    // Camel must know of this one, to leave out the properties that the protocol forbids.
    options.setGroupProtocol(settings.groupProtocol().equals("consumer") ? "consumer" : "classic");
    options.setAutoCommitEnable(false);
    options.setAllowManualCommit(true);
    options.setBreakOnFirstError(true);
    // All the calls for one poll have to fit into the poll interval.
    options.setMaxPollRecords(1);
    options.setPollOnError(PollOnError.RECONNECT);
    options.setIsolationLevel("read_committed");
    options.setMetadataMaxAgeMs(5000);
    return endpoint;
  }

  private KafkaEndpoint destination(String name) {
    KafkaEndpoint endpoint = topic(name, ClientProperties.producer(settings));
    // Camel converts the key and the body to suit these, to text by default.
    endpoint.getConfiguration().setKeySerializer(ByteArraySerializer.class.getName());
    endpoint.getConfiguration().setValueSerializer(ByteArraySerializer.class.getName());
    return endpoint;
  }

  private KafkaEndpoint topic(String name, Map<String, Object> clientProperties) {
    KafkaEndpoint endpoint = endpoint("kafka:" + name, KafkaEndpoint.class);
    endpoint.getConfiguration().setBrokers(settings.servers());
    endpoint.getConfiguration().setAdditionalProperties(clientProperties);
    return endpoint;
  }
}
