package consumer;

/** A failed call as an exception, whose class is what error handlers decide by. */
abstract class Failure extends RuntimeException {
  private static final long serialVersionUID = 1;

  static final class Retryable extends Failure {
    private static final long serialVersionUID = 1;
  }

  static final class Permanent extends Failure {
    private static final long serialVersionUID = 1;
  }

  static void throwUnlessOk(Handler.Result result) {
    if (result != Handler.Result.OK) {
      throw result == Handler.Result.PERMANENT ? new Permanent() : new Retryable();
    }
  }
}
