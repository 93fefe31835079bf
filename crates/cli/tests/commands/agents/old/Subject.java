import java.util.function.IntSupplier;
import java.util.function.Supplier;

public class Subject implements IntSupplier {
    static int initializerRuns;
    int state = 7;

    static {
        initializerRuns++;
    }

    static int getFactor() {
        return 1;
    }

    @Deprecated(since = "old")
    public int getAsInt() {
        return state;
    }

    static String runAround(Runnable action) {
        action.run();
        Supplier<String> suffix = () -> "old lambda";
        return "old frame, " + suffix.get();
    }

    synchronized void fail() {
        throw new IllegalStateException("old");
    }
}
