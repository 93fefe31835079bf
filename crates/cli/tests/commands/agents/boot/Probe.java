package probe;

public class Probe {}
