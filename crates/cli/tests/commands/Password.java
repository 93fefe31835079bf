public class Password {
    public static void main(String[] args) {
        System.out.println(System.console().readPassword("password:").length + System.console().readLine("name:"));
    }
}
