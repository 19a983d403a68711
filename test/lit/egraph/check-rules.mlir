// RUN: split-file %s %t
// RUN: tegula check-rules - --verbose < %t/sound.rules
// RUN: not tegula check-rules - < %t/unsound.rules
// RUN: not tegula check-rules - < %t/mistake.rules

//--- sound.rules
halve: (x * 2) / 2 => x if nsw
x + 0.0 => x if nsz

//--- unsound.rules
x / x => 1
(x * 2) / 2 => x
x + 0.0 => x
x + y => x if y > 0 and y < 0
tile.transpose(x, order = P) => tile.reshape(x)
?f(tile.splat(x), K) => tile.splat(?f(K, x))
x - x => 0

//--- mistake.rules
x * 1 => y
