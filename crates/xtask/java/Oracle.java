import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.StringJoiner;
import java.util.spi.ToolProvider;

/**
 * Compiles and calls Java code on request, so that one JVM start serves thousands of programs.
 *
 * <p>A request is one line of words with tabs between them. A reply is one line, in which a zero character stands for
 * a line break: "ok", "threw" or "refused", a tab, and text.
 */
public final class Oracle {
    public static void main(String[] arguments) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String request; (request = requests.readLine()) != null; ) {
            var printed = new ByteArrayOutputStream();
            System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
            String[] words = request.split("\t", -1);
            String[] rest = Arrays.copyOfRange(words, 1, words.length);
            String reply;
            try {
                String verdict = words[0].equals("javac") ? javac(rest) : call(rest);
                reply = verdict + "\t" + printed.toString(StandardCharsets.UTF_8);
            } catch (InvocationTargetException e) {
                reply = "threw\t" + e.getCause();
            } catch (ReflectiveOperationException | LinkageError | IllegalArgumentException e) {
                reply = "refused\t" + e;
            }
            replies.println(reply.replace('\n', '\0'));
        }
        Runtime.getRuntime().halt(0);
    }

    private static String javac(String[] options) {
        return ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.out, options) == 0 ? "ok" : "refused";
    }

    /** The words are a folder of classes, a class, a method and its arguments. Each call loads the classes anew. */
    private static String call(String[] words) throws Exception {
        URL[] path = {Path.of(words[0]).toUri().toURL()};
        try (var loader = new URLClassLoader(path, ClassLoader.getPlatformClassLoader())) {
            Method method = Arrays.stream(loader.loadClass(words[1]).getDeclaredMethods())
                    .filter(m -> m.getName().equals(words[2]) && m.getParameterCount() == words.length - 3)
                    .findFirst()
                    .orElseThrow(() -> new NoSuchMethodException(words[2]));
            Object[] arguments = new Object[method.getParameterCount()];
            Arrays.setAll(arguments, i -> parse(method.getParameterTypes()[i], words[i + 3]));
            method.setAccessible(true);
            Object result = method.invoke(null, arguments);
            if (method.getReturnType() != void.class) {
                System.out.println(show(result));
            }
            return "ok";
        }
    }

    private static Object parse(Class<?> type, String word) {
        if (!type.isPrimitive() && word.equals("null")) {
            return null;
        }
        if (type.isArray()) {
            String[] elements = word.equals("[]") ? new String[0] : word.substring(1, word.length() - 1).split(",");
            Object array = Array.newInstance(type.getComponentType(), elements.length);
            for (int i = 0; i < elements.length; i++) {
                Array.set(array, i, parse(type.getComponentType(), elements[i]));
            }
            return array;
        }
        return switch (type.getName()) {
            case "boolean" -> Boolean.valueOf(word);
            case "byte" -> Byte.decode(word);
            case "char" -> Character.valueOf(word.charAt(0));
            case "short" -> Short.decode(word);
            case "int" -> Integer.decode(word);
            case "long" -> Long.decode(word);
            case "float" -> Float.valueOf(word);
            case "double" -> Double.valueOf(word);
            default -> word;
        };
    }

    private static String show(Object value) {
        if (value == null || !value.getClass().isArray()) {
            return String.valueOf(value);
        }
        var elements = new StringJoiner(", ", "[", "]");
        for (int i = 0; i < Array.getLength(value); i++) {
            elements.add(show(Array.get(value, i)));
        }
        return elements.toString();
    }
}
