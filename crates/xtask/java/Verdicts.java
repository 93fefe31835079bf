import java.io.*;
import java.lang.invoke.MethodHandles;
import java.net.*;
import java.nio.file.*;

/**
 * Says of each class file in a stream whether it loads and links, without running any of it.
 *
 * <p>The arguments are the stream's file, then a class path. A line of output is "ok", or an error's class and message.
 */
public class Verdicts {
    /** Defines one class from bytes, and those around it from the class path, so that they share their packages. */
    static final class Loader extends ClassLoader {
        final URLClassLoader source;
        final String name;
        final byte[] bytes;

        Loader(URLClassLoader source, String name, byte[] bytes) {
            super(getPlatformClassLoader());
            this.source = source;
            this.name = name;
            this.bytes = bytes;
        }

        @Override
        protected Class<?> findClass(String wanted) throws ClassNotFoundException {
            if (wanted.equals(name)) {
                return defineClass(name, bytes, 0, bytes.length);
            }
            try (InputStream file = source.getResourceAsStream(wanted.replace('.', '/') + ".class")) {
                if (file == null) {
                    throw new ClassNotFoundException(wanted);
                }
                byte[] found = file.readAllBytes();
                return defineClass(wanted, found, 0, found.length);
            } catch (IOException cause) {
                throw new ClassNotFoundException(wanted, cause);
            }
        }
    }

    static String verdict(Loader loader) throws ClassNotFoundException {
        try {
            // Looking for a field links the class, and loads nothing else.
            Class<?> loaded = loader.findClass(loader.name);
            MethodHandles.privateLookupIn(loaded, MethodHandles.lookup()).findStaticGetter(loaded, "-", int.class);
            return "ok";
        } catch (NoSuchFieldException linked) {
            return "ok";
        } catch (IllegalAccessException | LinkageError | SecurityException refusal) {
            Throwable error = refusal instanceof IllegalAccessException ? refusal.getCause() : refusal;
            String message = String.valueOf(error.getMessage()).replaceAll("[^!-~]+", " ");
            return error.getClass().getName().replace('.', '/') + " " + message.replaceAll("Current Frame.*", "");
        }
    }

    public static void main(String[] arguments) throws Exception {
        URL[] path = new URL[arguments.length - 1];
        for (int index = 0; index < path.length; index++) {
            path[index] = Path.of(arguments[index + 1]).toUri().toURL();
        }
        try (var source = new URLClassLoader(path, null);
                var input = new DataInputStream(new BufferedInputStream(new FileInputStream(arguments[0])))) {
            while (input.available() > 0) {
                String name = input.readUTF().replace('/', '.');
                System.out.println(verdict(new Loader(source, name, input.readNBytes(input.readInt()))));
            }
        }
    }
}
