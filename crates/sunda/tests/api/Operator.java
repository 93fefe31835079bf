import java.io.*;
import java.nio.file.*;
import java.nio.file.attribute.*;
import java.util.*;

/** Starts processes and changes files, for the tests of grants. */
public class Operator {
    static Process child;

    public static int runInherited(String script) throws Exception {
        return new ProcessBuilder("sh", "-c", script).inheritIO().start().waitFor();
    }

    public static long start(String script) throws Exception {
        child = new ProcessBuilder("sh", "-c", script).start();
        return child.pid();
    }

    public static int waitForChild() throws Exception {
        return child.waitFor();
    }

    public static void fillPipe() throws Exception {
        child.getOutputStream().write(new byte[1 << 20]);
    }

    public static void useHandles(String operation) throws Exception {
        ProcessHandle self = ProcessHandle.current();
        switch (operation) {
            case "parent" -> self.parent();
            case "children" -> self.children();
            case "info" -> self.info();
            case "watch" -> FileSystems.getDefault().newWatchService();
            default -> runInherited("true");
        }
    }

    static SecureDirectoryStream<Path> openDirectory(Path directory) throws IOException {
        return (SecureDirectoryStream<Path>) Files.newDirectoryStream(directory);
    }

    /** Applies an operation to the files that `first` and `second` name in the directory `base`. */
    public static void changeFiles(String operation, String base, String first, String second) throws Exception {
        Path directory = Path.of(base), path = directory.resolve(first), other = directory.resolve(second);
        File file = path.toFile();
        Set<PosixFilePermission> permissions = PosixFilePermissions.fromString("rwx------");
        boolean hasSucceeded = true;
        switch (operation) {
            case "read" -> Files.readString(path);
            case "write" -> Files.writeString(path, "new");
            case "stream" -> new FileOutputStream(file).close();
            case "randomAccess" -> new RandomAccessFile(file, "rw").close();
            case "createDirectories" -> Files.createDirectories(path);
            case "mkdirs" -> hasSucceeded = file.mkdirs();
            case "temporary" -> File.createTempFile("prefix", null, file);
            case "chmod" -> Files.setPosixFilePermissions(path, permissions);
            case "setExecutable" -> hasSucceeded = file.setExecutable(true);
            case "touch" -> Files.setLastModifiedTime(path, FileTime.fromMillis(1000));
            case "delete" -> Files.delete(path);
            case "deleteFile" -> hasSucceeded = file.delete();
            case "copy" -> Files.copy(path, other, StandardCopyOption.COPY_ATTRIBUTES);
            case "move" -> Files.move(path, other, StandardCopyOption.ATOMIC_MOVE);
            case "renameTo" -> hasSucceeded = file.renameTo(other.toFile());
            case "link" -> Files.createLink(other, path);
            case "symlink" -> Files.createSymbolicLink(other, path);
            default -> {
                try (SecureDirectoryStream<Path> stream = openDirectory(directory)) {
                    Path name = Path.of(first);
                    switch (operation) {
                        case "writeAt" -> stream.newByteChannel(name, Set.of(StandardOpenOption.WRITE, StandardOpenOption.CREATE)).close();
                        case "chmodAt" -> stream.getFileAttributeView(name, PosixFileAttributeView.class).setPermissions(permissions);
                        case "deleteAt" -> stream.deleteFile(name);
                        case "moveAt" -> stream.move(name, stream, Path.of(second));
                        default -> throw new IllegalArgumentException(operation);
                    }
                }
            }
        }
        if (!hasSucceeded) {
            throw new IOException(operation + " returned false");
        }
    }
}
