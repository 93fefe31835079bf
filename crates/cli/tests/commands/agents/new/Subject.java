import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import java.util.function.Supplier;

/** Has the schema of the other Subject, with other bodies, another constant pool and another order of methods. */
public class Subject implements IntSupplier {
    static int initializerRuns;
    int state = 8;

    synchronized void fail() {
        try {
            throw new ArithmeticException(Subject.class.getName());
        } catch (ArithmeticException cause) {
            throw new IllegalStateException("new " + cause.getMessage() + " " + Thread.holdsLock(this));
        }
    }

    static String runAround(Runnable action) {
        List<String> parts = new ArrayList<>(List.of("new frame"));
        action.run();
        Supplier<String> suffix = () -> "new lambda";
        parts.add(suffix.get());
        return parts.toString();
    }

    @Deprecated(since = "new", forRemoval = true)
    public int getAsInt() {
        return state * 100_000;
    }

    static int getFactor() {
        return 2;
    }

    static {
        initializerRuns += 10;
    }
}
