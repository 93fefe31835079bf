import static java.net.StandardProtocolFamily.UNIX;

import java.io.IOException;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.ArrayList;
import java.util.List;

/** Uses the network for the tests of its grants and limits. */
public class Networker {
    static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    static final List<AutoCloseable> openSockets = new ArrayList<>();
    static DatagramSocket datagramSocket;

    public static void connect(String host, int port) throws IOException {
        new Socket(host, port).close();
    }

    public static void connectAsynchronously(String host, int port) throws Exception {
        try (var channel = AsynchronousSocketChannel.open()) {
            channel.connect(new InetSocketAddress(host, port)).get();
        } catch (java.util.concurrent.ExecutionException exception) {
            throw (Exception) exception.getCause();
        }
    }

    public static void listen(String host, int port) throws IOException {
        new ServerSocket(port, 1, InetAddress.getByName(host)).close();
    }

    /** Returns the port of the sending socket. */
    public static int send(int port) throws IOException {
        datagramSocket = new DatagramSocket(0, LOOPBACK);
        datagramSocket.send(new DatagramPacket(new byte[1], 1, LOOPBACK, port));
        return datagramSocket.getLocalPort();
    }

    public static String receive() throws IOException {
        var packet = new DatagramPacket(new byte[64], 64);
        datagramSocket.receive(packet);
        return new String(packet.getData(), 0, packet.getLength());
    }

    public static void connectUnix(String path) throws IOException {
        SocketChannel.open(UnixDomainSocketAddress.of(path)).close();
    }

    public static void listenUnix(String path) throws IOException {
        try (var channel = ServerSocketChannel.open(UNIX)) {
            channel.bind(UnixDomainSocketAddress.of(path));
        }
    }

    public static String query(String subject) throws IOException {
        return String.valueOf(switch (subject) {
            case "name" -> InetAddress.getByName("localhost").isLoopbackAddress();
            case "local host" -> InetAddress.getLocalHost().isLoopbackAddress();
            case "interface" -> NetworkInterface.getByInetAddress(LOOPBACK).isLoopback();
            case "reachability" -> LOOPBACK.isReachable(60_000);
            default -> System.inheritedChannel();
        });
    }

    /** Opens sockets until that fails, closes one, and opens another. */
    public static String exhaustSockets() throws Exception {
        try {
            while (openSockets.size() < 100) openSockets.add(SocketChannel.open());
            return "no limit";
        } catch (SocketException exception) {
            openSockets.get(0).close();
            SocketChannel.open().close();
            return openSockets.size() + " " + exception.getMessage();
        }
    }

    /** Connects to a peer on {@code port} that neither accepts, reads nor writes, and returns what then blocks. */
    public static java.util.concurrent.Callable<Object> prepareBlocking(String operation, int port) throws IOException {
        var address = new InetSocketAddress(LOOPBACK, port);
        var channel = SocketChannel.open(address);
        var listener = new ServerSocket(0, 1, LOOPBACK);
        var datagrams = DatagramChannel.open().bind(new InetSocketAddress(LOOPBACK, 0));
        var selector = Selector.open();
        var buffer = ByteBuffer.allocateDirect(1 << 20);
        return () -> switch (operation) {
            case "accept" -> listener.accept();
            case "read" -> channel.read(buffer);
            case "receive" -> datagrams.receive(buffer);
            case "select" -> selector.select();
            case "write" -> {
                while (true) channel.write(buffer.clear());
            }
            case "linger" -> {
                channel.setOption(StandardSocketOptions.SO_LINGER, 3600).configureBlocking(false);
                while (channel.write(buffer.clear()) > 0) continue;
                channel.close();
                yield null;
            }
            default -> {
                // The listener's backlog fills up.
                while (true) openSockets.add(SocketChannel.open(listener.getLocalSocketAddress()));
            }
        };
    }

    public static void runBlocking(Object operation) throws Exception {
        ((java.util.concurrent.Callable<?>) operation).call();
    }

    /** Returns the message with which a write to a closed peer fails. */
    public static String writeToClosedPeer(String path) throws IOException {
        try (var listener = ServerSocketChannel.open(UNIX).bind(UnixDomainSocketAddress.of(path));
                var channel = SocketChannel.open(listener.getLocalAddress());
                var file = FileChannel.open(java.nio.file.Path.of(System.getProperty("java.home"), "release"))) {
            listener.accept().close();
            try {
                return "wrote " + channel.write(ByteBuffer.allocate(1));
            } catch (IOException first) {
                try {
                    return "transferred " + file.transferTo(0, 1, channel);
                } catch (IOException second) {
                    return first.getMessage() + ", " + second.getMessage();
                }
            }
        }
    }
}
