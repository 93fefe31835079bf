package demo;

import java.io.*;
import java.nio.file.*;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;
import sun.misc.Signal;

/** What the tests of signals and of resource limits run. */
public class Pressure {
    static int recurse(int depth) { return depth == 0 ? 0 : recurse(depth - 1) + 1; }

    static String writePastLimit() throws IOException {
        File file = File.createTempFile("limit", null);
        try (RandomAccessFile output = new RandomAccessFile(file, "rw")) {
            output.seek(1L << 30);
            output.write(1);
            return "written";
        } catch (IOException failure) {
            return failure.getMessage();
        } finally {
            file.delete();
        }
    }

    static boolean hasRaisedFileLimit() throws IOException {
        String line = Files.readAllLines(Path.of("/proc/self/limits")).stream().filter(it -> it.contains("open files")).findAny().get();
        return line.split(" +")[3].equals(line.split(" +")[4]);
    }

    /** Large stacks use up a limited address space with a few threads. */
    static String exhaustThreads() throws InterruptedException {
        Semaphore release = new Semaphore(0);
        int count = 0;
        for (long bytes = 256 << 20; bytes >= 1 << 20; bytes /= 4) {
            try {
                for (; count < 200; count++) new Thread(null, release::acquireUninterruptibly, "idle", bytes).start();
            } catch (OutOfMemoryError exhausted) {
                continue;
            }
        }
        String outcome = String.format("exhausted: %b", count < 200);
        release.release(count);
        return outcome;
    }

    static void handleSignal() throws InterruptedException {
        Semaphore received = new Semaphore(0);
        Signal.handle(new Signal("USR1"), signal -> received.release());
        System.out.println("ready");
        received.acquire();
        System.out.println("received");
    }

    static void deadlock() throws Exception {
        ReentrantLock lock = new ReentrantLock();
        Thread main = Thread.currentThread(), other = new Thread(() -> {
            lock.lock();
            synchronized (Pressure.class) { }
        }, "other");
        Thread reporter = new Thread(() -> {
            while (!lock.hasQueuedThread(main) || main.getState() != Thread.State.WAITING) Thread.yield();
            System.out.println("ready");
        });
        synchronized (Pressure.class) {
            other.start();
            while (other.getState() != Thread.State.BLOCKED) Thread.yield();
            reporter.start();
            lock.lock();
        }
    }
}
