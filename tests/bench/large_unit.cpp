/*
 * One unit of a large C++ program. The benchmark compiles it once, and links many copies in which
 * it has changed the number in "part00000", so that each has types, functions and strings of its
 * own.
 */
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace part00000
{
struct Order {
    std::string customer;
    std::vector<long> prices;
    std::function<long(const Order &)> discount;
};

struct Book {
    std::map<std::string, std::shared_ptr<Order>> by_customer;
    std::unordered_map<long, Order> by_number;
    std::vector<Order> recent;

    long add(const Order &order);
};

long Book::add(const Order &order)
{
    by_customer[order.customer] = std::make_shared<Order>(order);
    by_number.emplace(by_number.size(), order);
    recent.push_back(order);
    std::stable_sort(recent.begin(), recent.end(),
                     [](const Order &a, const Order &b) { return a.customer < b.customer; });
    return order.discount(order);
}

long place_part00000(Book &book, const Order &order, int count)
{
    return book.add(order) * count;
}
} // namespace part00000
