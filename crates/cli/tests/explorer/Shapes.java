package demo;

/** Methods that earn each kind of remark. Names that end in Q's are overwritten with markup by the tests. */
public class Shapes {
    interface Shape {
        int area();
    }

    record Point(int x, int y) {}

    static class Loud {
        static {
            System.out.println("the initializer ran");
            System.exit(9);
        }

        static int seven = 7;

        static int read() {
            return seven;
        }
    }

    static int dot(int[] a, int[] b) {
        int sum = 0;
        for (int i = 0; i < a.length; i++) {
            sum += a[i] * b[i];
        }
        return sum;
    }

    static int gather(int[] values, int[] order) {
        int sum = 0;
        for (int i = 0; i < order.length; i++) {
            sum += values[order[i]];
        }
        return sum;
    }

    static Point mirror(int x, int y) {
        Point point = new Point(x, y);
        return new Point(point.y(), point.x());
    }

    static int across(Shape shape, int before) {
        return shape.area() + before;
    }

    static int first(int[] values) {
        try {
            return values[0];
        } catch (ArrayIndexOutOfBoundsException empty) {
            return -1;
        }
    }

    static native int calleeQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ(String text);

    static int odd() {
        return calleeQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ("textQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ"); // </script><img src=x> <!--
    }

    public static void main(String[] arguments) {
        System.out.println(dot(new int[] {1, 2, 3}, new int[] {4, 5, 6}));
    }
}
