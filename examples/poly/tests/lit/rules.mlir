// RUN: split-file %s %t
// RUN: not poly check-rules - < %t/poly.rules

//--- poly.rules
factor: poly.add(poly.mul(a, b), poly.mul(a, c)) <=> poly.mul(a, poly.add(b, c))
sum-at: poly.at(poly.add(p, q), x) => poly.at(p, x) + poly.at(q, x)
# A product drops its high powers, so this is wrong.
product-at: poly.at(poly.mul(p, q), x) => poly.at(p, x) * poly.at(q, x)
