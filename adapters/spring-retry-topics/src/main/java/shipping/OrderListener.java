package shipping;

import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.MediaType;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.stereotype.Component;
import org.springframework.web.client.HttpClientErrorException;
import org.springframework.web.client.RestClient;

@Component
class OrderListener {
  private static final List<String> CONTEXT = List.of("x-tenant", "x-user", "traceparent");

  private final RestClient labels;

  OrderListener(RestClient.Builder builder, @Value("${labels.url}") String url) {
    labels = builder.baseUrl(url).build();
  }

  @RetryableTopic(exclude = HttpClientErrorException.class, traversingCauses = "true")
  @KafkaListener(topics = "orders", groupId = "shipping")
  void orderLabel(ConsumerRecord<String, String> order) {
    RestClient.RequestBodySpec request =
        labels.post().uri("/v2/labels").contentType(MediaType.APPLICATION_JSON);
    for (String name : CONTEXT) {
      Header header = order.headers().lastHeader(name);
      if (header != null && header.value() != null) {
        request.header(name, new String(header.value(), StandardCharsets.UTF_8));
      }
    }
    if (order.value() != null) {
      request.body(order.value());
    }
    request.retrieve().toBodilessEntity();
  }
}
