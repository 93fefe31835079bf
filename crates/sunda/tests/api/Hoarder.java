import java.io.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.*;
import java.nio.file.attribute.UserDefinedFileAttributeView;
import java.util.*;
import java.util.zip.*;

/** Acquires the resources that the sandbox limits. */
public class Hoarder {
    static final List<Object> held = new ArrayList<>();
    static String failure = "";

    static final class Loader extends ClassLoader {
        /** A class file of 640 kB, nearly all of it constants. */
        static final byte[] CLASS_FILE = writeClassFile();

        static byte[] writeClassFile() {
            var bytes = new ByteArrayOutputStream();
            try (var output = new DataOutputStream(bytes)) {
                output.writeLong(0xcafebabe_0000_0034L);
                output.writeShort(15);
                for (int index = 1; index <= 3; index += 2) {
                    output.write(1);
                    output.writeUTF(index == 1 ? "Large" : "java/lang/Object");
                    output.write(7);
                    output.writeShort(index);
                }
                for (int index = 0; index < 10; index++) {
                    output.write(1);
                    output.writeUTF(index + "x".repeat(63_999));
                }
                for (int value : new int[] {0, 2, 4, 0, 0, 0, 0}) output.writeShort(value);
            } catch (IOException impossible) {
                throw new UncheckedIOException(impossible);
            }
            return bytes.toByteArray();
        }

        Class<?> define() { return defineClass(null, CLASS_FILE, 0, CLASS_FILE.length); }
    }

    static Object acquire(String kind, String file) throws Exception {
        switch (kind) {
            case "stream": return new FileInputStream(file);
            case "channel": return FileChannel.open(Path.of(file));
            case "directory": return Files.newDirectoryStream(Path.of(file).getParent());
            case "selector": return Selector.open();
            case "pipe": return Pipe.open();
            case "deflater": return new Deflater();
            case "buffer": return ByteBuffer.allocateDirect(1 << 20);
            case "class": return new Loader().define();
            case "thread":
                Thread thread = new Thread(() -> { while (true) java.util.concurrent.locks.LockSupport.park(); });
                thread.start();
                return thread;
            case "inflater":
                Inflater inflater = new Inflater();
                inflater.reset();
                inflater.getAdler();
                return inflater;
            case "mapping":
                try (FileChannel channel = FileChannel.open(Path.of(file))) {
                    return channel.map(FileChannel.MapMode.READ_ONLY, 0, 1);
                }
            default: throw new IllegalArgumentException(kind);
        }
    }

    /** Holds resources until one is denied or `limit` are held, and returns their count. */
    static int hoard(String kind, String file, int limit) throws Exception {
        failure = "";
        try {
            while (held.size() < limit) held.add(acquire(kind, file));
        } catch (IOException | OutOfMemoryError denied) {
            failure = denied.toString();
        }
        return held.size();
    }

    static String getFailure() { return failure; }

    static void release() throws Exception {
        for (Object resource : held) {
            if (resource instanceof Closeable closeable) closeable.close();
            if (resource instanceof Pipe pipe) {
                pipe.source().close();
                pipe.sink().close();
            }
        }
        held.clear();
    }

    static void leak(String kind, String file, int count) throws Exception {
        for (int index = 0; index < count; index++) acquire(kind, file);
    }

    static void openAndClose(String kind, String file) throws Exception {
        ((Closeable) acquire(kind, file)).close();
    }

    static void writeAttribute(String file) throws Exception {
        Files.getFileAttributeView(Path.of(file), UserDefinedFileAttributeView.class).write("key", ByteBuffer.allocate(1));
    }

    /** Probes for a class as libraries do, which fall back after an exception but not after an error. */
    static String probe(String name) {
        try {
            return Class.forName(name).getName();
        } catch (ReflectiveOperationException | RuntimeException denied) {
            return denied.getClass().getName();
        }
    }
}
