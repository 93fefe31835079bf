import java.lang.instrument.Instrumentation;

public class Agent {
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        System.out.println("premain " + options + " " + given.isRedefineClassesSupported() + " "
            + given.isRetransformClassesSupported() + " " + given.isNativeMethodPrefixSupported());
        if ("fail".equals(options)) {
            throw new IllegalStateException("premain failed");
        }
        instrumentation = given;
    }

    public static void agentmain(String options, Instrumentation given) {
        System.out.println("agentmain '" + options + "'");
        instrumentation = given;
    }
}
