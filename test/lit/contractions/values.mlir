// RUN: tegula run %s --device interp
// RUN: tegula-opt %s --apply-schedule='steps={function @triangular; contract S0.i}' -o %t/marked.mlir
// RUN: tegula-opt %t/marked.mlir --contractions-to-tile=block-sizes=2,2,2 | tegula run - --device interp
// RUN: tegula run %t/marked.mlir --device cpu

!m = memref<3x3xf32>
#next = affine_map<(i) -> (i + 1)>

// In place, with a depth that differs by row. The middle row holds an infinity, which only the first may
// take as a factor: zero times it would be NaN. With the `main` below, the rows are (inf, 30, 35), (inf, 37, 42) and
// (7, 8, 9).
func.func @triangular(%a: !m, %b: !m) {
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 3 {
      affine.for %k = #next(%i) to 3 {
        %x = affine.load %a[%i, %k] : !m
        %y = affine.load %b[%k, %j] : !m
        %old = affine.load %b[%i, %j] : !m
        %new = math.fma %x, %y, %old fastmath<reassoc> : f32
        affine.store %new, %b[%i, %j] : !m
      }
    }
  }
  return
}

// Narrow factors, rows that are looked up, a guard, and a target with an offset and strides of its own.
!every_other = memref<2x2xf32, strided<[?, ?], offset: ?>>
func.func @gathered(%a: memref<3x3xf16>, %rows: memref<2xindex>, %c: !every_other) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      affine.for %k = 0 to 3 {
        affine.if affine_set<(j, k) : (k - j >= 0)>(%j, %k) {
          %row = affine.load %rows[%i] : memref<2xindex>
          %x = memref.load %a[%row, %k] : memref<3x3xf16>
          %y = affine.load %a[%k, %j] : memref<3x3xf16>
          %wide_x = arith.extf %x : f16 to f32
          %wide_y = arith.extf %y : f16 to f32
          %old = affine.load %c[%i, %j] : !every_other
          %new = math.fma %wide_x, %wide_y, %old fastmath<reassoc> : f32
          affine.store %new, %c[%i, %j] : !every_other
        }
      }
    }
  } {schedule.mode = "contraction"}
  return
}

memref.global @weights : !m = dense<[[9.0, 2.0, 2.0], [9.0, 9.0, 4.0], [9.0, 9.0, 9.0]]>
memref.global @matrix : !m = dense<[[1.0, 4.0, 5.0], [0x7F800000, 5.0, 6.0], [7.0, 8.0, 9.0]]>
memref.global @halves : memref<3x3xf16> = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]>
memref.global @rows : memref<2xindex> = dense<[2, 0]>
memref.global @sums : !m = dense<0.0>

func.func @print(%m: !m) {
  %zero = arith.constant 0 : index
  affine.for %i = 0 to 3 {
    %row = vector.load %m[%i, %zero] : !m, vector<3xf32>
    vector.print %row : vector<3xf32>
  }
  return
}

func.func @main() {
  %weights = memref.get_global @weights : !m
  %matrix = memref.get_global @matrix : !m
  func.call @triangular(%weights, %matrix) : (!m, !m) -> ()
  func.call @print(%matrix) : (!m) -> ()

  // The corners are 7 + 32 + 63 = 102, 40 + 72 = 112, 1 + 8 + 21 = 30 and 10 + 24 = 34.
  %halves = memref.get_global @halves : memref<3x3xf16>
  %rows = memref.get_global @rows : memref<2xindex>
  %sums = memref.get_global @sums : !m
  %corners = memref.subview %sums[0, 0] [2, 2] [2, 2] : !m to memref<2x2xf32, strided<[6, 2]>>
  %any = memref.cast %corners : memref<2x2xf32, strided<[6, 2]>> to !every_other
  func.call @gathered(%halves, %rows, %any) : (memref<3x3xf16>, memref<2xindex>, !every_other) -> ()
  func.call @print(%sums) : (!m) -> ()
  return
}
