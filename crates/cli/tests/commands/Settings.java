import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.TimeZone;
import java.util.concurrent.CompletableFuture;

/** Prints the setting that each argument names. Any other argument is printed with the property of that name. */
public class Settings {
    static String escape(String text) {
        var escaped = new StringBuilder();
        for (char unit : String.valueOf(text).toCharArray()) {
            escaped.append(unit < 128 ? String.valueOf(unit) : "<" + Integer.toHexString(unit) + ">");
        }
        return escaped.toString();
    }

    static int measureTrace(int depth) {
        return depth == 0 ? new Throwable().getStackTrace().length : measureTrace(depth - 1);
    }

    static int recurse(int depth) {
        return depth == 0 ? 0 : recurse(depth - 1) + 1;
    }

    static class Definer extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static int defineClasses() throws IOException {
        byte[] bytes = Files.readAllBytes(Path.of("Settings.class"));
        var classes = new Class<?>[20_000];
        for (int index = 0; index < classes.length; index++) {
            classes[index] = new Definer().define(bytes);
        }
        return classes.length;
    }

    static Object read(String name) throws IOException {
        return switch (name) {
            case "locale" -> Locale.getDefault() + " " + Locale.getDefault(Locale.Category.FORMAT);
            case "rupee" -> "\u20b9";
            case "zone" -> TimeZone.getDefault().getID();
            case "heap" -> Math.round(Runtime.getRuntime().maxMemory() / (64.0 * (1 << 20))) * 64;
            case "processors" -> Runtime.getRuntime().availableProcessors();
            case "box" -> Integer.valueOf(1000) == Integer.valueOf(1000);
            case "trace" -> measureTrace(2000);
            case "recursion" ->
                CompletableFuture.supplyAsync(() -> recurse(600_000) > 0, task -> new Thread(task).start()).join();
            case "direct" -> ByteBuffer.allocateDirect(2 << 20).capacity();
            case "array" -> new long[1 << 24].length;
            case "classes" -> defineClasses();
            case "null" -> System.getProperty("unset").length();
            case "gc" -> {
                var reference = new WeakReference<>(new Object());
                System.gc();
                yield reference.get() == null;
            }
            default -> escape(System.getProperty(name));
        };
    }

    public static void main(String[] names) throws IOException {
        for (String name : names) {
            try {
                System.out.println(escape(name) + "=" + read(name));
            } catch (OutOfMemoryError error) {
                System.out.println(name + " is out of memory");
            } catch (NullPointerException error) {
                System.out.println(name + " has a message: " + (error.getMessage() != null));
            }
        }
    }
}
